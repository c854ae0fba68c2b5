"""A Kubernetes operator that sizes, drains and rolls out queue workers."""
