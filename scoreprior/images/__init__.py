"""Arrays, files and tiles. Only this package knows about data types and formats."""
