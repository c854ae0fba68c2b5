"""The `workerpool` command."""
