"""One module for each broker. Each only reads, and returns the same sample."""
