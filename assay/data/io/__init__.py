"""Files, folders and Arrow tables, with no engine."""
