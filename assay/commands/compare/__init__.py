"""`assay compare` and `assay models diff`"""
