"""A log's rows, and a policy's actions in them, as the nuisance models read them."""
