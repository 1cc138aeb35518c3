"""Intervals, and the terms that make them up."""
