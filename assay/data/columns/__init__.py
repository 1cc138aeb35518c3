"""What a column holds, and users' SQL over columns."""
