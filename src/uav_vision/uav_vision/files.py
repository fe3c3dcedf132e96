"""Outputs that appear whole or not at all, and never replace a user's files unasked."""

import contextlib
import errno
import os
import re
import tempfile
from pathlib import Path
from typing import Iterator, List, Tuple, Union

from uav_vision.errors import UavError

MAKE_ROOM = "free some disk space, or write elsewhere"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def natural_key(name: str) -> Tuple[List[Union[str, int]], str]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"(\d{1,99})", name.lower())
    return [int(part) if part.isdecimal() else part for part in parts], name


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "uav_perception", name)


def refuse_overwrite(target: Path, overwrite: bool = False) -> None:
    """An empty folder counts as free."""
    taken = any(target.iterdir()) if target.is_dir() else target.exists()
    if taken and not overwrite:
        raise UavError(f"{target} already exists: choose another name, or pass --overwrite")


@contextlib.contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or folder; on success it moves to `target`.

    In an existing folder, only entries with the same names as the new ones are replaced.
    """
    target = target.resolve()
    home = target if target.is_dir() else target.parent
    try:
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=str(home)) as scratch:
            draft = Path(scratch) / target.name
            yield draft
            _move(draft, target)
    except Exception as error:
        # torch reports a failed write as another error, raised while it closes the file.
        for cause in (error, error.__context__):
            if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
                raise OSError(f"cannot write {target}: {cause.strerror}; {MAKE_ROOM}") from error
        raise


def _move(draft: Path, target: Path) -> None:
    if draft.is_dir() and target.is_dir():
        for entry in sorted(draft.iterdir()):
            _move(entry, target / entry.name)
    else:
        os.replace(str(draft), str(target))


def spreadsheet_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
