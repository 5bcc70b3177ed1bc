"""The one loop that every provider and both protocols share."""
