"""`run_code`: Python in which the other tools are functions."""
