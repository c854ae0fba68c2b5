import os
from datetime import timedelta
from pathlib import Path

ADDRESS = os.environ.get("TEMPORAL_ADDRESS", "localhost:7233")
TASK_QUEUE = "transcode"
MEDIA = Path(os.environ.get("MEDIA", "/media")).resolve()
CONCURRENCY = int(os.environ.get("CONCURRENCY", "2"))
ENCODE_SECONDS = int(os.environ.get("ENCODE_SECONDS", "60"))
DRAIN_TIMEOUT = timedelta(seconds=float(os.environ.get("WORKERPOOL_DRAIN_TIMEOUT_SECONDS", "600")))
