"""From a table to checked, sorted and split rows."""
