"""States, policies, and the mathematics of each kind of action. Nothing here needs torch."""
