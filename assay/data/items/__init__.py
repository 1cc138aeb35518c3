"""The items that a table's ids stand for: from a table of their own, or as the log describes them."""
