"""A run read from bags: a recording by the replay node, or anyone's bag of detections."""

from collections.abc import Callable, Mapping, Sequence

from uav_evaluation.run import Run
from uav_transport import replay_log
from uav_transport.bags import labelled
from uav_transport.bags.reader import Bag
from uav_transport.cdr import read_header
from uav_transport.detections_message import DETECTIONS
from uav_transport.image_message import IMAGE_TYPES
from uav_transport.replay_log import UNTIMED, Lap, ReplayLog, Timing
from uav_vision.errors import UavError

_LONGEST_LATENCY_SECONDS = 60.0  # beyond this, two clocks are at work


def has_images(bag: Bag) -> bool:
    return any(topic.type_name in IMAGE_TYPES and topic.messages for topic in bag.topics.values())


def check_classes(
    run: Run, detectors: Sequence[Sequence[str]], class_map: str, shared_only: bool
) -> None:
    """Raise a mismatch with any detector's classes now, and not after the whole replay."""
    for labels in detectors:
        run.declared = {str(number): name for number, name in enumerate(labels)}
        run.join(class_map, shared_only)


def read_labels(bag: Bag) -> Run:
    run = Run()
    _feed(
        bag,
        {
            labelled.INFO_TOPIC: run.add_info,
            labelled.FRAME_TOPIC: run.add_frame_info,
            labelled.TRUTH_TOPIC: run.add_truth,
        },
    )
    return run


def read_run(labels: Bag, recording: Bag, image_topic: str = "", topic: str = "") -> Run:
    """The two may be one bag. `topic` holds the detections, where that is in doubt."""
    run, topic = read_labels(labels), _detections_topic(recording, topic)
    namespace = topic.rpartition("/")[0]
    handlers = {labelled.FRAME_TOPIC: run.add_frame_info, f"/{replay_log.LOG_TOPIC}": run.add_log}
    for name, type_name, handler in (
        (f"{namespace}/labels", replay_log.LABEL_INFO, run.add_labels),
        (f"{namespace}/tracks", DETECTIONS, run.add_tracks),
    ):
        if name in recording.topics and recording.topics[name].type_name == type_name:
            handlers[name] = handler
    _feed(recording, {**handlers, topic: run.add_answer})
    if run.log:
        run.log = run.log._replace(labelled=0)  # the labels may have been revised since
        return run
    lap = _recorded_lap(recording, image_topic, topic, run.notes)
    if lap is None or not run.truths.keys() <= {frame.stamp for frame in lap.frames}:
        stamps = sorted({*run.frames, *run.truths})
        lap = Lap(UNTIMED, 0.0, 0, [Timing(stamp, 0.0, None) for stamp in stamps])
        run.notes.append(
            "There are no timings: they need every image, on the same clock as its detections."
        )
    run.log = ReplayLog([lap], [], 0, 0, {})
    return run


def _feed(bag: Bag, handlers: Mapping[str, Callable[[bytes], None]]) -> None:
    for message in bag.messages([topic for topic in handlers if topic in bag.topics]):
        handlers[message.topic](message.data)


def _detections_topic(bag: Bag, wanted: str) -> str:
    found = [
        name
        for name, topic in bag.topics.items()
        if topic.type_name == DETECTIONS and name != labelled.TRUTH_TOPIC
    ]
    name = "/" + (wanted or "detections").lstrip("/")
    if name in found:
        return name
    if len(found) == 1 and not wanted:
        return found[0]
    if not found:
        raise UavError(f"{bag.path} holds no detections: it has no other topic of {DETECTIONS}")
    raise UavError(
        f"{bag.path} has detections on {', '.join(found)}: name one with --detections-topic"
    )


def _recorded_lap(bag: Bag, image_topic: str, topic: str, notes: list[str]) -> Lap | None:
    """Timed by when the recorder got each message. Header stamps are on the camera's clock."""
    if not has_images(bag):
        return None
    image_topic = labelled.find_image_topic(bag, image_topic)
    sent: list[tuple[int, float]] = []
    answered: dict[int, float] = {}
    for message in bag.messages([image_topic, topic]):
        stamp, time = read_header(message.data).stamp, message.time / 1e9
        if message.topic == topic:
            answered.setdefault(stamp, time)
        else:
            sent.append((stamp, time))
    frames = [Timing(stamp, time, answered.get(stamp)) for stamp, time in sent]
    delays = [frame.answered - frame.sent for frame in frames if frame.answered is not None]
    if not all(0 < delay < _LONGEST_LATENCY_SECONDS for delay in delays):
        notes.append(
            f"The clocks disagree: detections were recorded {min(delays):.3f} to "
            f"{max(delays):.3f} s after their images."
        )
        return None
    return Lap("recorded", 0.0, 0, frames)
