"""A run: its stages, its folder, the functions that start one, and recurring runs."""
