"""From prepared rows to the batches that a loss reads."""
