"""A run made by calling the detector in this process, with no ROS in between."""

import logging
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from uav_evaluation.run import Run
from uav_transport.bags.reader import Bag, Message
from uav_transport.cdr import Header, read_header
from uav_transport.detections_message import DetectionsMessage
from uav_transport.image_message import decode_image
from uav_transport.replay_log import IN_PROCESS, Lap, ReplayLog, Timing
from uav_vision.detections import Detections
from uav_vision.detector import Detector
from uav_vision.errors import UavError
from uav_vision.frames import Frame
from uav_vision.model import Thresholds
from uav_vision.pipeline import map_ahead
from uav_vision.tracking import Tracker

_log = logging.getLogger(__name__)


class Answer(NamedTuple):
    header: Header
    timing: Timing
    frame: Frame | None = None  # None where the image could not be read
    found: Detections = Detections.empty()


def detect_frames(
    bag: Bag, image_topic: str, detector: Detector, thresholds: Thresholds, requests: int
) -> Iterable[Answer]:
    """An image that cannot be read goes unanswered, as it would in the node."""
    type_name = bag.topics[image_topic].type_name

    def answer(message: Message) -> Answer:
        header, started = read_header(message.data), time.perf_counter()
        try:
            frame = decode_image(message.data, type_name, detector.decode)[1]
        except UavError as error:
            _log.warning("skipped the frame at %.3f s: %s", header.stamp / 1e9, error)
            return Answer(header, Timing(header.stamp, started, None))
        decoding = time.perf_counter() - started
        result = detector.detect(frame, thresholds)
        stages = {"decode": decoding, **result.seconds}
        timing = Timing(header.stamp, started, time.perf_counter(), stages)
        return Answer(header, timing, frame, result.detections)

    detector.expect_backlog(True)
    return map_ahead(answer, bag.messages([image_topic]), requests)


def collect_run(
    labels: Run, answers: Iterable[Answer], tracker: Tracker | None, setup: Mapping[str, Any]
) -> Run:
    """`setup` names the model's classes."""
    run, timings, names = Run(), [], tuple(setup["model"]["labels"])
    run.info, run.frames, run.truths = labels.info, labels.frames, labels.truths
    for header, timing, frame, found in answers:
        timings.append(timing)
        if frame is None:
            continue
        run.answers[header.stamp] = DetectionsMessage(header, found, names)
        if tracker:
            tracker.camera_motion.add(header.stamp, frame)
            tracks = tracker.update(header.stamp, found)
            run.tracks[header.stamp] = DetectionsMessage(header, tracks, names)
    lap = Lap(IN_PROCESS, 0.0, 0, timings)
    run.log = ReplayLog([lap], [], len(run.truths), len(run.tracks), dict(setup))
    return run
