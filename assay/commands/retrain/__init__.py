"""`assay models retrain`"""
