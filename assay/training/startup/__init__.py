"""A training's first checkpoint: a warm start, and the finders of a learning rate and a batch size."""
