"""One trial: its resources, what its worker is sent, and its run there."""
