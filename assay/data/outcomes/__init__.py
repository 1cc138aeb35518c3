"""A second table, of events: its join to the decisions, and whether its feed was whole."""
