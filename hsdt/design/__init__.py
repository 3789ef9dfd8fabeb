"""Parameters, formulas and design matrices: the hierarchy that every family shares."""
