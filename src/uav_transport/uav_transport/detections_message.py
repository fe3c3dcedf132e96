"""vision_msgs/Detection2DArray as bytes, with no message object for each box."""

import struct
from functools import lru_cache
from typing import Any, Dict, NamedTuple, Sequence, Tuple

import numpy as np

from uav_transport import cdr
from uav_vision.detections import NO_TRACK, Detections
from uav_vision.errors import UavError

DETECTIONS = "vision_msgs/msg/Detection2DArray"

# A detection's doubles lie together: score, pose (7), covariance (36), centre, angle and size.
_BLANK_DOUBLES = struct.pack("<49d", *[0] * 7, 1, *[0] * 41)  # the pose's orientation has w = 1
_FILLED = np.array([-49, -5, -4, -2, -1])  # score, centre and size, from their end
_NO_ID = cdr.pack_text("")
_ID_DIGITS = 18  # fit in an int64


class DetectionsMessage(NamedTuple):
    header: cdr.Header
    detections: Detections
    labels: Tuple[str, ...]  # what the classes index

    def relabelled(self, labels: Sequence[str]) -> Detections:
        """The detections whose class is among `labels`, numbered by that list."""
        numbers = {label: index for index, label in enumerate(labels)}
        table = np.array([numbers.get(label, -1) for label in self.labels], np.int64)
        found = self.detections
        found = Detections(found.boxes, found.scores, table[found.classes], found.track_ids)
        return found[found.classes >= 0]


def encode_detections(header: cdr.Header, found: Detections, labels: Sequence[str]) -> bytes:
    """Join a blank for each detection, then write all the numbers into them at once."""
    packed_header = cdr.pack_header(header)
    opening = packed_header + struct.pack("<I", len(found))
    if not len(found):
        return cdr.LITTLE_ENDIAN + opening

    # A blank runs from the last detection's id to the end of its own doubles, so it starts aligned.
    @lru_cache(None)
    def blank(before: bytes, label: int) -> bytes:
        lead = before + packed_header + struct.pack("<I", 1) + cdr.pack_text(labels[label])
        return lead + bytes(len(lead) % 8) + _BLANK_DOUBLES

    ids = [_NO_ID if n == NO_TRACK else cdr.pack_text(str(n)) for n in found.track_ids.tolist()]
    blanks = list(map(blank, [opening, *ids], found.classes.tolist()))
    message = bytearray().join([cdr.LITTLE_ENDIAN, *blanks, ids[-1]])
    ends = np.fromiter(map(len, blanks), np.intp, len(blanks)).cumsum() // 8
    doubles = np.frombuffer(message, "<f8", ends[-1], len(cdr.LITTLE_ENDIAN))
    values = np.concatenate([found.scores[:, None], found.centres, found.sizes], 1)
    doubles[ends[:, None] + _FILLED] = values
    return bytes(message)


def decode_detections(message: Any, limit: float = np.inf) -> DetectionsMessage:
    """Each box takes its best hypothesis. An id that is not a whole number counts as none."""
    reader = cdr.Reader(message)
    header = reader.header()
    count = reader.count()
    if count > limit:
        raise UavError(f"{count:,} boxes in one message are over the limit of {limit:,}")
    numbers: Dict[str, int] = {}
    rows, track_ids = [], []
    for _ in range(count):
        reader.values("8x", 4)
        reader.blob()
        hypotheses = []
        for _ in range(reader.count()):
            label = reader.text()
            hypotheses.append((reader.values("d344x", 8)[0], label))
        box = reader.values("2d8x2d", 8)
        identity = reader.text()
        if hypotheses:
            score, label = max(hypotheses)
            rows.append((*box, score, numbers.setdefault(label, len(numbers))))
            is_number = identity.isdecimal() and len(identity) <= _ID_DIGITS
            track_ids.append(int(identity) if is_number else NO_TRACK)
    table = np.array(rows, np.float64).reshape(-1, 6)
    if not (np.abs(table) < 1e15).all() or (table[:, 2:4] < 0).any():
        raise UavError("a detection has a negative size, or a value that is not a usable number")
    centres, halves = table[:, :2], table[:, 2:4] / 2
    boxes = np.hstack([centres - halves, centres + halves])
    return DetectionsMessage(
        header, Detections(boxes, table[:, 4], table[:, 5], track_ids), tuple(numbers)
    )
