"""Pure: queue samples in, a replica count and its reason out."""
