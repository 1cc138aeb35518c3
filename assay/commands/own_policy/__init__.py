"""`assay.evaluate`: judging a user's own policy from Python."""
