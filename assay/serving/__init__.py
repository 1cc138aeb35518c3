"""Serving modules, and the export, loading and parity of policy files."""
