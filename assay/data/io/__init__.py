"""Files, folders and frames as tables, and tables as arrays."""
