"""Building and running Stan programs. Nothing here knows a family by name."""
