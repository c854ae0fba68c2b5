"""Pure: pods and a target in, the next step out."""
