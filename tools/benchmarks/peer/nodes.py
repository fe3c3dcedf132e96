"""Our detector node and the peer's, in turn, on the same frames."""

import itertools
import statistics
import sys
from pathlib import Path
from typing import Any

import cv2
from bench import HERE, Bench, boxes_in, confidence_for, header, row
from sensor_msgs.msg import CompressedImage, Image
from timing import IN_FLIGHT, Figures, cpu_ms_outside_network, measure

from uav_perception.catalogue import Choice
from uav_transport.cdr import Header
from uav_transport.image_message import encode_bgr, encode_compressed

FULL_HD = (1920, 1080)
_SIZES = ((640, 480), FULL_HD, (3840, 2160))
_CROWD = 300
_ROUNDS = 3
_COLUMNS = ("Boxes", "FPS", "Latency, ms", "CPU, ms", "MB", "Start, s")


def fastest_peer(bench: Bench) -> str:
    """Prints every candidate's accuracy and speed on crowded raw 1080p frames."""
    image = bench.scene(True, FULL_HD)
    boxes, frame = boxes_in(bench.ours, image), _frame(image, "raw")
    header("Node", "AP50", *_COLUMNS)
    ours = measure(_our_node(bench.ours), *frame)
    row(bench.ours.bundle.name, f"{bench.our_ap50(bench.ours):.3f}", *_cells(ours))
    rates = {}
    for name in bench.peers:
        (confidence,) = bench.peer_thresholds(name, [(image, boxes)])
        figures = measure(_peer_node(bench, name, "raw", confidence), *frame)
        row(name, f"{bench.peer_ap50(name):.3f}", *_cells(figures))
        rates[name] = figures.fps
    return max(rates, key=rates.__getitem__)


def every_scene(bench: Bench, peer: str) -> None:
    scenes = [bench.scene(crowded, size) for size in _SIZES for crowded in (False, True)]
    confidences = bench.peer_thresholds(peer, [(x, boxes_in(bench.ours, x)) for x in scenes])
    header("Frames: ours / peer", *_COLUMNS)
    cases = itertools.product(zip(scenes, confidences, strict=True), ("raw", "jpeg"))
    for (image, confidence), kind in cases:
        nodes = _our_node(bench.ours), _peer_node(bench, peer, kind, confidence)
        ours, theirs = (_cells(measure(node, *_frame(image, kind))) for node in nodes)
        pairs = map(" / ".join, zip(ours, theirs, strict=True))
        row(f"{image.stem.replace('-', ' ')} {kind}", *pairs)


def headlines(bench: Bench, peer: str) -> None:
    """On crowded 1080p frames. Each figure is the median of several turns."""
    image = bench.scene(True, FULL_HD)
    boxes = boxes_in(bench.ours, image)
    usual, crowd = bench.peer_thresholds(peer, [(image, boxes), (image, _CROWD)])

    def turns(timer: Any, kind: str, *nodes: list[str]) -> list[list[Any]]:
        rounds = [[timer(node, *_frame(image, kind)) for node in nodes] for _ in range(_ROUNDS)]
        return [list(side) for side in zip(*rounds, strict=True)]

    def compare(name: str, sides: list[list[Any]], field: str = "") -> None:
        ours, theirs = (
            statistics.median(getattr(turn, field) if field else turn for turn in side)
            for side in sides
        )
        row(name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")

    header("Crowded 1080p frames", "Ours", peer, "Ratio")
    for kind in ("jpeg", "raw"):
        sides = turns(measure, kind, _our_node(bench.ours), _peer_node(bench, peer, kind, usual))
        compare(f"Frames a second, {kind}", sides, "fps")
        compare(f"Latency, {kind}, ms", sides, "latency_ms")
    compare("Start to first detection, s", sides, "start_seconds")
    compare("Resident memory, MB", sides, "megabytes")

    ours = _our_node(bench.ours, confidence=confidence_for(bench.ours, image, _CROWD))
    sides = turns(cpu_ms_outside_network, "raw", ours, _peer_node(bench, peer, "raw", crowd))
    compare(f"CPU time outside the network, raw, {_CROWD} boxes, ms", sides)

    same = "yolo26n OpenVINO"
    (confidence,) = bench.peer_thresholds(same, [(image, boxes)])
    ours = _our_node(bench.same_network, confidence=confidence)
    sides = turns(measure, "raw", ours, _peer_node(bench, same, "raw", confidence))
    compare(f"Frames a second with {same} in both, raw", sides, "fps")


def _our_node(choice: Choice, **more: object) -> list[str]:
    settings = {"model": choice.bundle.folder, **choice.device.settings._asdict(), **more}
    parameters = [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]
    return [sys.executable, "-m", "uav_detector.node", "--ros-args", *parameters]


def _peer_node(bench: Bench, name: str, kind: str, confidence: float) -> list[str]:
    return [
        sys.executable,
        str(HERE / "usual_node.py"),
        str(bench.peers[name]),
        kind,
        str(confidence),
    ]


def _frame(image: Path, kind: str) -> tuple[Any, list[bytes]]:
    headers = [Header(1 + stamp, "camera") for stamp in range(IN_FLIGHT + 1)]
    if kind == "raw":
        pixels = cv2.imread(str(image))
        return Image, [encode_bgr(each, pixels) for each in headers]
    return CompressedImage, [encode_compressed(x, "jpeg", image.read_bytes()) for x in headers]


def _cells(figures: Figures) -> list[str]:
    return [
        f"{value:.{digits}f}" for value, digits in zip(figures, (0, 0, 1, 1, 0, 1), strict=True)
    ]
