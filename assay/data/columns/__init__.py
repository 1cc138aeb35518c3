"""A table as typed and checked columns, in SQL that both engines run."""
