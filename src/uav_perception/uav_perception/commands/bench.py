"""`uav bench`"""

import itertools
import time
from argparse import ArgumentParser, Namespace

import cv2
import numpy as np

from uav_perception.catalogue import choose
from uav_perception.commands import options
from uav_perception.commands.engine import camera_size
from uav_vision.detector import Detector
from uav_vision.errors import UavError
from uav_vision.frames import Frame, check_size, frame_of
from uav_vision.memory import keep_freed_memory
from uav_vision.pipeline import map_ahead
from uav_vision.reference import check_reference, load_reference


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--camera", type=camera_size, metavar="WxH", help="time frames of this size"
    )
    parser.add_argument("--seconds", type=float, default=10, help="to time for (default: 10)")
    options.add_model_options(parser)
    options.add_tiling(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.seconds < np.inf:
        raise UavError(f"--seconds must be above zero, not {arguments.seconds}")
    keep_freed_memory()
    choice = choose(arguments.device, arguments.model, options.tiling(arguments))
    frame, _ = load_reference(choice.bundle)
    detector = choice.open()
    print(f"{choice.bundle.name} on {choice.device.name}: {detector.runtime.description}")

    agreement = check_reference(choice.bundle, detector.runtime)
    counts = f"{agreement.matched} of {agreement.compared} boxes agree with the reference"
    if not agreement.passed:
        raise UavError(f"only {counts}. Do not fly this set-up: try a profile of higher precision")
    if agreement.compared:
        print(f"{counts}, to {agreement.shift:.2f} pixels and {agreement.score_error:.3f} in score")
    else:
        print("Boxes unproven: the model finds none in the reference image, here or at export")

    if arguments.camera:
        check_size(arguments.camera)
        frame = frame_of(cv2.resize(frame.pixels, arguments.camera))
    _time(detector, frame, choice.device.settings.requests, arguments.seconds)


def _time(detector: Detector, frame: Frame, requests: int, seconds: float) -> None:
    detector.expect_backlog(True)
    list(map_ahead(detector.detect, [frame] * 2 * requests, requests))  # warms up every request
    started = time.perf_counter()
    more = itertools.takewhile(
        lambda _: time.perf_counter() < started + seconds, itertools.repeat(frame)
    )
    frames = itertools.chain([frame], more)
    stages = [result.seconds for result in map_ahead(detector.detect, frames, requests)]
    rate = len(stages) / (time.perf_counter() - started)
    print(f"{'stage':<10}{'median ms':>10}{'95% ms':>10}")
    for stage in stages[0]:
        median, slow = np.percentile([1000 * times[stage] for times in stages], [50, 95])
        print(f"{stage:<10}{median:>10.1f}{slow:>10.1f}")
    print(f"{rate:.1f} frames a second at {frame.size[0]}x{frame.size[1]}, {requests} in flight")
