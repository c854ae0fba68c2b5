"""`workerpool run`: a process master for worker pods.

It runs in every pod, on whatever Python the image has. So it keeps to Python 3.9 and to the lighter modules of the
standard library: dataclasses, pathlib, logging and hashlib would each cost a good part of its time or memory.
"""
