"""When each replayed frame was sent and answered, on the replay node's steady clock.

docs/evaluation.md describes the format.
"""

from typing import Any, Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from uav_transport.json_message import decode_json, decode_versioned, encode_json
from uav_vision.errors import UavError

FORMAT_VERSION = 1
LOG_TOPIC = "replay/log"
STAGES_TOPIC = "detections/stages"
LABEL_INFO = "vision_msgs/msg/LabelInfo"
ANSWER_DEPTH = 1000  # a listener that falls behind must still lose no answer
PACED_MODES = ("recorded", "rate")
UNTIMED = "untimed"
IN_PROCESS = "in_process"
# Here, because a board that lacks uav_evaluation also needs their names.
JSON_REPORT, HTML_REPORT = REPORT_FILES = ("report.json", "report.html")
MOST_LOST = 0.05
_WARM_UP_FRAMES = 10
_PERCENTILES = {"median": 50, "p95": 95, "p99": 99, "max": 100}


class Timing(NamedTuple):
    stamp: int
    sent: float
    answered: Optional[float]
    stages: Optional[Dict[str, float]] = None  # seconds, where the detector tells them


class Lap(NamedTuple):
    """One pass through the frames."""

    mode: str
    rate: float  # frames a second in rate mode, else 0
    shift: int  # nanoseconds added to the bag's stamps, so that no two laps share one
    frames: List[Timing]

    def fps(self) -> Optional[float]:
        """Answers a second, once warm. None if there are too few to tell."""
        times = [frame.answered or 0.0 for frame in self._warm()]
        span = max(times, default=0.0) - min(times, default=0.0)
        return (len(times) - 1) / span if span else None

    def latency_ms(self) -> Dict[str, float]:
        """From publishing an image to receiving its detections, once warm."""
        return percentiles_ms([(frame.answered or 0.0) - frame.sent for frame in self._warm()])

    def stages_ms(self) -> Dict[str, Dict[str, float]]:
        told = [frame.stages for frame in self._warm() if frame.stages]
        names = dict.fromkeys(name for stages in told for name in stages)
        return {name: percentiles_ms([s[name] for s in told if name in s]) for name in names}

    def dropped(self) -> int:
        return sum(frame.answered is None for frame in self.frames)

    def lost_share(self) -> float:
        """In rate mode. A detector that queues its frames drops none, yet falls behind."""
        return max(self.dropped() / len(self.frames), 1 - (self.fps() or 0.0) / self.rate)

    def holds(self) -> bool:
        return self.lost_share() < MOST_LOST

    def _warm(self) -> Sequence[Timing]:
        answered = [frame for frame in self.frames if frame.answered is not None]
        return answered[min(_WARM_UP_FRAMES, len(answered) // 4) :]


class ReplayLog(NamedTuple):
    laps: List[Lap]  # the first is the one that is scored
    trials: List[Lap]  # of the search for the highest rate
    labelled: int  # how many ground-truth messages were sent
    tracked: int  # for how many frames tracks came back
    setup: Dict[str, Any]

    @property
    def frames(self) -> List[Timing]:
        return self.laps[0].frames

    def fps(self) -> Optional[float]:
        return self.laps[0].fps()


def percentiles_ms(seconds: Sequence[float]) -> Dict[str, float]:
    shares = _PERCENTILES if seconds else {}
    return {name: 1e3 * float(np.percentile(seconds, share)) for name, share in shares.items()}


def encode_log(log: ReplayLog) -> bytes:
    laps = {name: [lap._asdict() for lap in getattr(log, name)] for name in ("laps", "trials")}
    return encode_json({"format_version": FORMAT_VERSION, **log._asdict(), **laps})


def decode_log(message: bytes) -> ReplayLog:
    content = decode_versioned(message, FORMAT_VERSION, "the replay's log")
    try:
        first, *laps = map(_lap, content["laps"])
        trials = [_lap(trial) for trial in content["trials"]]
        counts = int(content["labelled"]), int(content["tracked"])
        return ReplayLog([first, *laps], trials, *counts, dict(content["setup"]))
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise UavError(f"the replay's log is damaged: {error!r}") from error


def _lap(entry: Mapping[str, Any]) -> Lap:
    return Lap(entry["mode"], entry["rate"], entry["shift"], [Timing(*f) for f in entry["frames"]])


def encode_stages(stamp: int, seconds: Mapping[str, float]) -> bytes:
    """How long each of a detector's stages took for one frame."""
    return encode_json({"stamp": stamp, "seconds": {k: round(v, 6) for k, v in seconds.items()}})


def decode_stages(message: bytes) -> Tuple[int, Dict[str, float]]:
    content = decode_json(message)
    try:
        return int(content["stamp"]), {k: float(v) for k, v in content["seconds"].items()}
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise UavError(f"{STAGES_TOPIC} must carry a stamp and seconds: {error!r}") from error


def stamp_mismatch(frames: Collection[int], answers: Collection[int]) -> UavError:
    def span(stamps: Collection[int]) -> str:
        return f"{min(stamps) / 1e9:.9f} to {max(stamps) / 1e9:.9f}" if stamps else "none"

    return UavError(
        f"no detections have the stamp of any frame:\n  frames:     {span(frames)}\n"
        f"  detections: {span(answers)}\n"
        "The detector must answer each image, and copy its header into the Detection2DArray"
    )
