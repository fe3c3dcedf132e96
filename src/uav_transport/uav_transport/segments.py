"""Fast DDS's files in shared memory, which stay for good if their process ends abruptly."""

import contextlib
import glob
import os
import re
from pathlib import Path
from typing import Iterable, List

# A process maps its peers' segments too, but holds this lock only on its own.
_LOCK = re.compile(r"/dev/shm/(fast(?:rtps|dds)_\w+)_el")


def segments_of(process: int) -> List[Path]:
    """The files that a living process owns."""
    names = []
    for descriptor in glob.glob(f"/proc/{process}/fd/*"):
        with contextlib.suppress(OSError):  # it has been closed since
            names += _LOCK.findall(os.readlink(descriptor))
    return [Path("/dev/shm", file) for n in names for file in (n, f"{n}_el", f"sem.{n}_mutex")]


def remove_segments(files: Iterable[Path]) -> None:
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            file.unlink()
