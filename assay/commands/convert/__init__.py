"""`assay convert`: ReAgent's configs as ours."""
