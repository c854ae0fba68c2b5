"""Replays a trace through the operator's own sizing and fleet rules."""
