"""Development tools: test clusters, images and the demo. Run from the root as `uv run python -m hack.<module>`."""
