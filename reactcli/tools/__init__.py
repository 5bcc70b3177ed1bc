"""Tools: where they come from, who may run them, and running them."""
