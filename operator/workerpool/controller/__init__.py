"""The running operator: observe, decide, act, report."""
