"""Files and DataFrames to checked trials."""
