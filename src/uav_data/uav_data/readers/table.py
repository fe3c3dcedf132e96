"""Labels as tables of numbers that remember where each row came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uav_data.readers.files import COMMENT, read_text
from uav_vision.errors import UavError

MAX_VALUE = 2**31 - 1
_PADDING = " \t,;"
_STARTS_WITH_NUMBER = re.compile(r"[\s,;]*[-+.]*\d")
_NUMBER = re.compile(r"(?<![^\s,;])-?\d[\d.]*(?![^\s,;])")
_QUOTED_DECIMAL_COMMA = re.compile(r'"(-?\d+),(\d+)"')  # or it would split into two columns
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Table:
    path: Path
    values: np.ndarray
    places: Sequence[int]  # of each row in the file, from 1
    unit: str = "line"

    def __post_init__(self) -> None:
        usable = np.abs(self.values) <= MAX_VALUE
        self.refuse(~usable.all(axis=1), f"a value is missing, NaN or beyond {MAX_VALUE:,}")

    def refuse(self, bad_rows: np.ndarray | np.bool_, problem: str) -> None:
        if bad_rows.any():
            place = self.places[int(bad_rows.argmax())]
            raise UavError(f"{self.path}, {self.unit} {place}: {problem}")

    def integers(self, column: int, name: str, low: int, high: int = MAX_VALUE) -> np.ndarray:
        values = self.values[:, column]
        bad = (values < low) | (values > high) | (values % 1 != 0)
        if bad.any():
            found = values[bad][0]
            self.refuse(bad, f"{name} {found:g} is not a whole number from {low} to {high}")
        return values.astype(np.int64)

    def corner_boxes(self, column: int) -> np.ndarray:
        """Boxes from left, top, right and bottom, starting at `column`."""
        return self._checked(self.values[:, column : column + 4])

    def sized_boxes(self, column: int) -> np.ndarray:
        """Corner boxes from left, top, width and height, starting at `column`."""
        corner, size = np.hsplit(self.values[:, column : column + 4], 2)
        return self._checked(np.hstack([corner, corner + size]))

    def _checked(self, boxes: np.ndarray) -> np.ndarray:
        self.refuse((boxes[:, 2:] < boxes[:, :2]).any(axis=1), "the width or height is negative")
        return boxes


def group_rows(keys: np.ndarray, wanted: Sequence[int]) -> list[np.ndarray]:
    """For each wanted key, the indices of its rows, in the file's order."""
    order = np.argsort(keys, kind="stable")
    starts = np.searchsorted(keys[order], wanted, "left")
    ends = np.searchsorted(keys[order], wanted, "right")
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]


def read_table(path: Path, columns: str, spare: int = 0, words: Sequence[str] = ()) -> Table:
    """Read a text table whose `columns` are named with spaces between.

    Up to `spare` more columns may follow. With `words`, the last named column holds one of them
    and is read as its index.
    """
    lines, rows = _data_rows(path)
    count = len(columns.split())
    if not rows:
        return Table(path, np.empty((0, count)), [])
    # Read as blank space, an empty cell between tabs would pull a spare column into its place.
    marks = ";,\t" if spare and " " not in rows[0] else ";,"
    separator = next((mark for mark in marks if mark in rows[0]), None)
    indices = {word.lower(): index for index, word in enumerate(words)}
    converters: Any = {count - 1: lambda word: indices[word.strip().lower()]} if words else None

    def parse(block: list[str]) -> np.ndarray | None:
        try:
            # Beside the first row, so that a row of another length shows in any block.
            values = np.loadtxt(
                [rows[0], *block], delimiter=separator, converters=converters, comments=None
            )
        except ValueError:
            return None
        fits = values.ndim == 2 and len(values) == len(block) + 1
        return values[1:, :count] if fits and count <= values.shape[1] <= count + spare else None

    blocks = []
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = parse(rows[start : start + _BLOCK_ROWS])
        if block is None:
            bad = next((at for at in range(start, len(rows)) if parse([rows[at]]) is None), start)
            choices = f" (one of {', '.join(words)})" if words else ""
            raise UavError(
                f"{path}, line {lines[bad]}: cannot read {rows[bad][:80]!r} as "
                f"`{columns}`{choices}; rows must be of one length, with points for decimals"
            )
        blocks.append(block)
    return Table(path, np.concatenate(blocks), lines)


def _data_rows(path: Path) -> tuple[list[int], list[str]]:
    """Line numbers and text, without titles, a header, comments or empty rows."""
    unquoted = _QUOTED_DECIMAL_COMMA.sub(r"\1.\2", read_text(path)).replace('"', "")
    text = [line.rstrip(_PADDING).lstrip() for line in unquoted.splitlines()]
    used = [at for at, line in enumerate(text) if line and not COMMENT.match(line)]
    first = next((index for index, at in enumerate(used) if not _is_title(text[at])), 0)
    return [at + 1 for at in used[first:]], [text[at] for at in used[first:]]


def _is_title(line: str) -> bool:
    return not _STARTS_WITH_NUMBER.match(line) and len(_NUMBER.findall(line)) < 3
