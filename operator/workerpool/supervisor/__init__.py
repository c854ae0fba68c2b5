"""`workerpool run`: a process master for worker pods. It uses the standard library alone."""
