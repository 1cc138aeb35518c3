"""DuckDB and Spark behind one session."""
