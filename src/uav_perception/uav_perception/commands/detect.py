"""`uav detect`"""

import contextlib
import logging
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import List, Optional, Sequence, Tuple

import cv2
from tqdm import tqdm

from uav_data.annotated import annotated_images, annotated_video
from uav_data.geojson import FlightLocator, geojson_file
from uav_data.results import FORMATS, ImageResult, Write, tracks_csv
from uav_perception.catalogue import choose
from uav_perception.commands import options
from uav_perception.commands.inputs import Footage, Shot, open_footage
from uav_transport.bags.labelled import find_image_topic
from uav_vision import frames
from uav_vision.detector import Result
from uav_vision.errors import UavError
from uav_vision.files import refuse_overwrite, staged
from uav_vision.frames import Frame
from uav_vision.memory import keep_freed_memory
from uav_vision.pipeline import map_ahead
from uav_vision.tracking import TRACKING_CONFIDENCE, Tracker


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="an image, folder, video, dataset or bag")
    add("--out", type=Path, required=True, help="a new folder for the results")
    add("--format", choices=list(FORMATS), default="csv", help="default: csv")
    add("--draw", action="store_true", help="also save the images or video with their boxes")
    add("--confidence", type=float, help="the lowest score (default: the model's)")
    add("--max-detections", type=int, help="for each image (default: the model's)")
    add("--classes", type=_names, help="labels to keep, separated by commas")
    following = parser.add_mutually_exclusive_group().add_argument
    following("--no-track", action="store_true", help="write no tracks.csv for a video or bag")
    following(
        "--locate",
        type=Path,
        metavar="PARAMS_FILE",
        help="write targets.geojson from a bag's pose, with these locator parameters",
    )
    options.add_model_options(parser)
    options.add_tiling(parser)
    options.add_input_options(parser)
    options.add_overwrite(parser)


def _names(text: str) -> Tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def run(arguments: Namespace) -> None:
    keep_freed_memory()
    cv2.setNumThreads(1)  # frames already overlap on threads of our own
    refuse_overwrite(arguments.out, arguments.overwrite)
    choice = choose(arguments.device, arguments.model, options.tiling(arguments))
    labels, defaults = choice.bundle.model.labels, choice.bundle.model.thresholds
    given = {k: v for k, v in vars(arguments).items() if k in defaults._fields and v is not None}
    thresholds = defaults._replace(**given).checked(labels)
    confidence = thresholds.confidence
    footage = open_footage(arguments.input, arguments.split, arguments.image_topic)
    tracker = Tracker(confidence) if footage.rate and not arguments.no_track else None
    if tracker:
        thresholds = thresholds._replace(confidence=min(confidence, TRACKING_CONFIDENCE))
    locator = _locator(footage, arguments)
    detector = choice.open()
    detector.expect_backlog(True)

    def detect(shot: Shot) -> Tuple[Shot, Frame, Result]:
        try:
            frame = shot.load(detector.decode)
            result = detector.detect(frame, thresholds)
        except UavError as error:
            raise UavError(f"{shot.file}: {error}") from error
        # Drawing must not change the boxes, so it decodes again where it needs more pixels.
        if arguments.draw and frame.reduction > 1:
            frame = shot.load(frames.decode)
        return shot, frame, result

    boxes = capped = 0
    started = time.perf_counter()
    with staged(arguments.out) as draft, contextlib.ExitStack() as stack:
        draft.mkdir()
        write = stack.enter_context(FORMATS[arguments.format](draft, labels))
        track_files = _track_files(stack, draft, labels, locator) if tracker else []
        if arguments.draw:
            draw = stack.enter_context(
                annotated_video(draft / "drawn.mp4", labels, footage.rate)
                if footage.rate
                else annotated_images(draft / "drawn", labels)
            )
        results = map_ahead(detect, footage.shots, choice.device.settings.requests)
        for shot, frame, (found, full, _) in tqdm(
            results, total=footage.frames, unit="frame", delay=2, disable=None
        ):
            strong = found[found.scores >= confidence]
            result = ImageResult(
                shot.name, shot.file, frame.size, strong, shot.stamp, shot.recorded
            )
            write(result)
            boxes, capped = boxes + len(strong), capped + (full and len(strong) == len(found))
            if tracker:
                result = _tracked(tracker, frame, result._replace(found=found))
            for write_tracks in track_files:
                write_tracks(result)
            if arguments.draw:
                draw(result, frame.bgr())
    if capped:
        logging.warning("%d frames reached --max-detections, and lost their weakest boxes", capped)
    rate = footage.frames / (time.perf_counter() - started)
    print(
        f"{boxes} objects in {footage.frames} frames, at {rate:.1f} frames a second "
        f"({detector.runtime.description}). Wrote {arguments.out}"
    )


def _locator(footage: Footage, arguments: Namespace) -> Optional[FlightLocator]:
    if not arguments.locate:
        return None
    if not (footage.bag and footage.rate):
        raise UavError("--locate needs a bag of a flight, with the vehicle's pose")
    topic = find_image_topic(footage.bag, arguments.image_topic)
    return FlightLocator(footage.bag, topic, arguments.locate)


def _track_files(
    stack: contextlib.ExitStack,
    folder: Path,
    labels: Sequence[str],
    locator: Optional[FlightLocator],
) -> List[Write]:
    files = [tracks_csv(folder, labels)]
    if locator:
        files.append(geojson_file(folder / "targets.geojson", locator, labels))
    return [stack.enter_context(file) for file in files]


def _tracked(tracker: Tracker, frame: Frame, result: ImageResult) -> ImageResult:
    tracker.camera_motion.add(result.stamp, frame)
    try:
        return result._replace(found=tracker.update(result.stamp, result.found))
    except UavError as error:
        raise UavError(f"{result.file}: {error}, or pass --no-track") from error
