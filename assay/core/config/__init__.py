"""Configs: their base, the types of their fields, tagged unions, and config files."""
