"""Arrays to tensors and back, missing values, filters and tiles."""
