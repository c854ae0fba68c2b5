"""A service for long jobs. README.md has a map of the files."""
