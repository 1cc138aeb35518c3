"""`assay init`: a config proposed from a look at a table."""
