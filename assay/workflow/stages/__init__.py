"""The stages of a run. `pipeline.py` lists them in order."""
