"""Whatever a user gives as input, as frames or as a bag."""

import contextlib
import functools
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Optional

from uav_data.bags import create_bag
from uav_data.dataset import Dataset, Sample
from uav_data.pixels import load_encoded, load_pixels
from uav_data.readers import read_dataset, read_footage
from uav_transport.bags import labelled
from uav_transport.bags.reader import Bag, is_bag
from uav_transport.cdr import read_header
from uav_transport.image_message import decode_image
from uav_vision.frames import Frame, frame_of

Decompress = Callable[[Any], Frame]


class Shot(NamedTuple):
    name: str
    file: str  # as a label file would refer to it
    load: Callable[[Decompress], Frame]  # may run in any thread
    stamp: int = 0  # nanoseconds, in a video or bag
    recorded: int = 0  # when a bag received it


class Footage(NamedTuple):
    shots: Iterator[Shot]
    frames: int
    rate: Optional[float]  # frames a second; None for stills
    bag: Optional[Bag] = None


def read_input(path: Path, split: Optional[str] = None) -> Dataset:
    return read_dataset(path, split) if split else read_footage(path)


@contextlib.contextmanager
def as_bag(path: Path, split: Optional[str] = None) -> Iterator[Bag]:
    """The bag at `path`, or a temporary one made from the footage there."""
    if is_bag(path):
        yield Bag(path)
        return
    with tempfile.TemporaryDirectory(prefix="uav-") as scratch:
        create_bag(read_input(path, split), Path(scratch, "bag"))
        yield Bag(Path(scratch, "bag"))


def open_footage(path: Path, split: Optional[str] = None, image_topic: str = "") -> Footage:
    if is_bag(path):
        return _bag_footage(Bag(path), image_topic)
    dataset = read_input(path, split)
    samples = dataset.samples
    seconds = (samples[-1].time or 0) if dataset.layout == "video" else 0
    return Footage(map(_sample_shot, samples), len(samples), _rate(len(samples), seconds))


def _sample_shot(sample: Sample) -> Shot:
    if sample.video_frame is not None:
        frame = frame_of(load_pixels(sample))  # here, because a video decodes only in order
        return Shot(
            sample.name, f"{sample.name}.jpg", lambda _: frame, round((sample.time or 0) * 1e9)
        )
    file = sample.name + sample.path.suffix
    return Shot(sample.name, file, lambda decompress: decompress(load_encoded(sample)[1]))


def _bag_footage(bag: Bag, image_topic: str) -> Footage:
    topic = labelled.find_image_topic(bag, image_topic)
    type_name, count = bag.topics[topic].type_name, bag.topics[topic].messages

    def load(message: bytes, decompress: Decompress) -> Frame:
        return decode_image(message, type_name, decompress)[1]

    shots = (
        Shot(
            f"{index:06d}",
            f"{index:06d}.jpg",
            functools.partial(load, message.data),
            read_header(message.data).stamp,
            message.time,
        )
        for index, message in enumerate(bag.messages([topic]))
    )
    return Footage(shots, count, bag_rate(bag, topic), bag)


def bag_rate(bag: Bag, topic: str) -> Optional[float]:
    """Frames a second; None for stills."""
    first = next(bag.messages([labelled.FRAME_TOPIC]), None)
    stills = first is not None and labelled.decode_frame_info(first.data).time is None
    return None if stills else _rate(bag.topics[topic].messages, bag.seconds())


def _rate(frames: int, seconds: float) -> Optional[float]:
    return (frames - 1) / seconds if frames > 1 and seconds else None
