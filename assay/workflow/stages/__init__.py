"""The stages of a run, one a file. `pipeline.py` has their order."""
