"""Deciding and logging: in a process as `Decider`, and over HTTP as `assay serve`."""
