"""What `workerpool status` shows, as pure functions of what it read."""
