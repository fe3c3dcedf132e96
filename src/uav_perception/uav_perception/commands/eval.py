"""`uav eval`"""

import contextlib
import importlib.util
import itertools
import json
import os
import re
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Dict, Iterator, List, Optional, Sequence

from tqdm import tqdm

from uav_evaluation import comparison, in_process, offline, output
from uav_evaluation.protocols import PROTOCOLS
from uav_evaluation.report import Report, Rules, build_report, shortfalls
from uav_evaluation.run import Run
from uav_perception.catalogue import Choice, choose
from uav_perception.commands import options
from uav_perception.commands.inputs import as_bag
from uav_perception.plans import evaluation
from uav_perception.plans.evaluation import Benchmark
from uav_perception.processes import run_plan
from uav_replay.machine import describe_machine
from uav_transport.bags.labelled import find_image_topic
from uav_transport.bags.reader import Bag
from uav_transport.replay_log import JSON_REPORT, REPORT_FILES
from uav_vision.errors import UavError
from uav_vision.files import refuse_overwrite
from uav_vision.memory import keep_freed_memory
from uav_vision.tracking import Tracker


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="a labelled bag or dataset, or a board's recording")
    add("--out", type=Path, required=True, help="the folder for the report")
    options.add_model_options(parser)
    options.add_tiling(parser)
    options.add_input_options(parser)
    options.add_overwrite(parser)

    add = parser.add_argument_group("whose detections", conflict_handler="resolve").add_argument
    add(
        "--model",
        action="append",
        help="a shipped model or a bundle's folder (default: the device's); repeat to compare",
    )
    add(
        "--detections",
        action="append",
        type=Path,
        metavar="BAG",
        help="score this bag of detections, and run nothing; repeat to compare",
    )
    add(
        "--external",
        action="store_true",
        help="score a node that you started. The images play in YOUR ROS domain, not a private "
        "one, so make sure that no autopilot listens",
    )
    add("--detections-topic", metavar="TOPIC", help="of that node or bag (default: detections)")

    add("--confidence", type=float, help="the model's threshold (default: %(default)s)")
    add("--track", action="store_true", help="run the tracker, and score its tracks")

    add = parser.add_argument_group("replay through the ROS nodes").add_argument
    add("--ros", action="store_true", help="time the nodes and DDS too; the rest imply this")
    add("--realtime", action="store_true", help="also score a lap at the camera's own pace")
    add("--rate", type=float, metavar="HZ", help="as --realtime, at this many frames a second")
    add("--find-rate", action="store_true", help="find the highest rate with under 5%% dropped")
    add("--raw", action="store_true", help="play compressed images as sensor_msgs/Image")
    add("--timeout", type=float, help="seconds to wait for an answer (default: %(default)s)")

    add = parser.add_argument_group("scoring").add_argument
    add("--protocol", choices=list(PROTOCOLS), help="default: %(default)s")
    add("--class-map", metavar="FROM=TO,...", help="rename classes of the labels or the detector")
    add("--shared-classes", action="store_true", help="leave out classes that the detector lacks")
    add("--min-ap50", type=float, default=0.0, help="fail below this AP50, from 0 to 1")
    add("--min-fps", type=float, default=0.0, help="fail below this many frames a second")
    parser.set_defaults(**Benchmark()._asdict(), **Rules()._asdict())


def run(arguments: Namespace) -> None:
    rules = Rules._make(getattr(arguments, name) for name in Rules._fields).checked()
    benchmark = Benchmark._make(getattr(arguments, name) for name in Benchmark._fields)
    if sum(map(bool, (arguments.model, arguments.detections, arguments.external))) > 1:
        raise UavError("give only one of --model, --detections and --external")
    if arguments.external and benchmark.confidence != Benchmark().confidence:
        raise UavError("--confidence does not reach an external node: set its own threshold")
    if options.tiling(arguments).checked().tile and (arguments.external or arguments.detections):
        raise UavError("--tile sets our own detector, which --external and --detections do not run")
    if not (0 <= arguments.min_ap50 <= 1 and arguments.min_fps >= 0):
        raise UavError("--min-ap50 must be from 0 to 1, and --min-fps 0 or more")
    several = len(arguments.model or arguments.detections or ()) > 1
    for name in comparison.FILES if several else REPORT_FILES:
        refuse_overwrite(arguments.out / name, arguments.overwrite)  # before the bag is made

    with as_bag(arguments.input, arguments.split) as bag:
        evaluation.require_labels(bag, str(arguments.input))
        if arguments.detections or not offline.has_images(bag):
            asked = benchmark._replace(detections_topic="") != Benchmark()
            if asked or arguments.tile or arguments.model or arguments.external or arguments.ros:
                raise UavError("a recording is scored as it was made: it takes no replay options")
            reports = _score_recordings(bag, rules, arguments)
        else:
            reports = _score_detectors(bag, rules, benchmark, arguments)
    if several:
        comparison.write_comparison(reports, arguments.out)
    failures = [
        f"{name}: {shortfall}"
        for name, report in reports.items()
        for shortfall in shortfalls(report, arguments.min_ap50, arguments.min_fps)
    ]
    if failures:
        raise UavError("; ".join(failures))


def _score_recordings(bag: Bag, rules: Rules, arguments: Namespace) -> Dict[str, Report]:
    recordings = [Bag(path) for path in arguments.detections or ()] or [bag]
    # A board's recording is always called `recording`, so the folder round it names it.
    paths = [recording.path.resolve() for recording in recordings]
    names = [path.parent.name if path.name == "recording" else path.name for path in paths]
    return {
        name: _score(bag, recording, folder, rules, arguments)
        for recording, (name, folder) in zip(recordings, _folders(names, arguments).items())
    }


def _score(bag: Bag, recording: Bag, out: Path, rules: Rules, arguments: Namespace) -> Report:
    topic = arguments.detections_topic if recording is bag or arguments.detections else ""
    report = build_report(offline.read_run(bag, recording, arguments.image_topic, topic), rules)
    report["setup"].setdefault("input", str(arguments.input))
    report["setup"]["scored_by"] = evaluation.command_line()
    images = bag if offline.has_images(bag) else None
    output.write_report(report, out, images, arguments.image_topic)
    return report


def _score_detectors(
    bag: Bag, rules: Rules, benchmark: Benchmark, arguments: Namespace
) -> Dict[str, Report]:
    ros = arguments.ros or arguments.external or benchmark.needs_ros()
    if ros and not importlib.util.find_spec("rclpy"):
        raise UavError(
            "a replay through the nodes needs ROS 2 (docs/install.md): source it, or leave out "
            "--external and the replay options"
        )
    choices: List[Optional[Choice]] = [None]
    if not arguments.external:
        tiling = options.tiling(arguments)
        choices = [choose(arguments.device, model, tiling) for model in arguments.model or [""]]
    offered = [choice.bundle.model.labels for choice in choices if choice]
    labels = offline.read_labels(bag)
    offline.check_classes(labels, offered, rules.class_map, rules.shared_classes)

    reports, source, topic = {}, str(arguments.input), arguments.image_topic
    names = [choice.bundle.name if choice else "detector" for choice in choices]
    for choice, (name, out) in zip(choices, _folders(names, arguments).items()):
        if choice and not ros:
            reports[name] = build_report(_detected(choice, bag, labels, arguments), rules)
            output.write_report(reports[name], out, bag, topic)
        elif choice and not benchmark.track:
            run_plan(
                evaluation.evaluate_plan(
                    choice, bag, out, topic, arguments.overwrite, benchmark, None, source, *rules
                )
            )
            reports[name] = json.loads((out / JSON_REPORT).read_bytes())
        else:
            with _recorded(choice, bag, topic, benchmark, source) as recording:
                reports[name] = _score(bag, recording, out, rules, arguments)
    return reports


def _detected(choice: Choice, bag: Bag, labels: Run, arguments: Namespace) -> Run:
    keep_freed_memory()
    model, settings = choice.bundle.model, choice.device.settings
    thresholds = model.thresholds._replace(confidence=arguments.confidence).checked(model.labels)
    topic = find_image_topic(bag, arguments.image_topic)
    setup = {
        **evaluation.describe_setup(choice, str(arguments.input)),
        "detector": {
            **thresholds._asdict(),
            "classes": [*thresholds.classes],
            **settings._asdict(),
            **choice.tiling._asdict(),
        },
        "machine": describe_machine(),
    }
    answers = in_process.detect_frames(bag, topic, choice.open(), thresholds, settings.requests)
    shown = tqdm(answers, total=bag.topics[topic].messages, unit="frame", delay=2, disable=None)
    tracker = Tracker(model.thresholds.confidence) if arguments.track else None
    return in_process.collect_run(labels, shown, tracker, setup)


@contextlib.contextmanager
def _recorded(
    choice: Optional[Choice], bag: Bag, image_topic: str, benchmark: Benchmark, input_name: str
) -> Iterator[Bag]:
    """A benchmark in this process, as `uav run` flies a tracker."""
    from uav_perception.shared_process import run_shared  # which imports rclpy

    with tempfile.TemporaryDirectory(prefix="uav-") as scratch:
        record = Path(scratch, "recording")
        plan = evaluation.benchmark_plan(choice, bag, image_topic, benchmark, record, input_name)
        os.environ.update(plan.environment)
        status = run_shared(plan.nodes)
        if status:
            raise SystemExit(status)
        if not record.exists():
            raise KeyboardInterrupt
        yield Bag(record)


def _folders(names: Sequence[str], arguments: Namespace) -> Dict[str, Path]:
    """Where each report goes, by a name that no other has."""
    if len(names) == 1:
        return {names[0]: arguments.out}
    folders: Dict[str, Path] = {}
    for name in names:
        plain = re.sub(r"^\W|[^\w.-]", "_", name) or "_"
        numbered = (f"{plain}-{number}" for number in itertools.count(2))
        free = next(x for x in itertools.chain([plain], numbered) if x not in folders)
        folders[free] = arguments.out / free
        for file in REPORT_FILES:
            refuse_overwrite(folders[free] / file, arguments.overwrite)
    return folders
