"""Steps on a volume that all workers share. Each writes to fixed names, so running one twice does no harm.

gzip and a pause stand in for a video encoder.
"""

import gzip
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from settings import ENCODE_SECONDS, MEDIA
from temporalio import activity

SEGMENT_BYTES = 4 * 2**20


@activity.defn
def split(source: str) -> int:
    _scratch().mkdir(parents=True, exist_ok=True)
    count = 0
    with _in_media(source).open("rb") as file:
        while content := file.read(SEGMENT_BYTES):
            with _replacing(_scratch() / f"{count}") as segment:
                segment.write(content)
            count += 1
            activity.heartbeat()
    return count


@activity.defn
def encode(number: int) -> None:
    for _ in range(ENCODE_SECONDS):
        activity.heartbeat()
        time.sleep(1)
    with _replacing(_scratch() / f"{number}.gz") as encoded:
        encoded.write(gzip.compress((_scratch() / f"{number}").read_bytes()))


@activity.defn
def merge(source: str, segments: int) -> str:
    with _replacing(_in_media(f"{source}.gz")) as merged:
        for number in range(segments):
            merged.write((_scratch() / f"{number}.gz").read_bytes())
            activity.heartbeat()
    return f"{source}.gz"


@activity.defn
def clean_up() -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(_scratch())


def _scratch() -> Path:
    return MEDIA / "scratch" / str(activity.info().workflow_run_id)


def _in_media(name: str) -> Path:
    path = (MEDIA / name).resolve()
    if not path.is_relative_to(MEDIA):
        raise ValueError(f"{name!r} is outside {MEDIA}")
    return path


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all."""
    partial = _scratch() / f"partial-{activity.info().activity_id}-{activity.info().attempt}"
    with partial.open("wb") as file:
        yield file
    partial.replace(path)
