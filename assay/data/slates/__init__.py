"""Logs of rankings: a table has a row for each item shown, and a prepared log has one for each slate."""
