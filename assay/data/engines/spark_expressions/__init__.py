"""Users' SQL on Spark, with the results that DuckDB gives. What can't be given them is refused by name."""
