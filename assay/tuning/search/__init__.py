"""What a sweep tries: its space, the searchers and the schedulers."""
