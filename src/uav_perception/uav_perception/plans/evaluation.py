"""The nodes that benchmark a bag."""

import importlib.util
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, Dict, NamedTuple, Optional

from uav_perception.catalogue import Choice
from uav_perception.plans import NodePlan, Plan, detector_node, replay_node
from uav_transport import dds
from uav_transport.bags import labelled
from uav_transport.bags.reader import Bag
from uav_transport.replay_log import REPORT_FILES
from uav_vision.errors import UavError
from uav_vision.files import refuse_overwrite
from uav_vision.model import SCORING_CONFIDENCE

_SCORING_MODULES = ("uav_evaluation", "hotcoco")


class Benchmark(NamedTuple):
    """How a bag is played."""

    confidence: float = SCORING_CONFIDENCE
    realtime: bool = False
    rate: float = 0.0  # of the real-time lap, which it implies; 0 is the bag's own pace
    find_rate: bool = False
    track: bool = False
    raw: bool = False
    timeout: float = 10.0
    detections_topic: str = ""  # of another party's node

    def needs_ros(self) -> bool:
        """Every other setting is about how messages travel."""
        return self != Benchmark(confidence=self.confidence, track=self.track)


def replay_plan(
    choice: Choice, bag: Bag, image_topic: str = "", record: Optional[Path] = None
) -> Plan:
    """Every frame through the detector, in lock step and out of any robot's hearing."""
    replay = _lock_step(choice, bag, image_topic, record)
    return Plan([detector_node(choice), replay], dds.isolated_variables(os.environ), replay.name)


def benchmark_plan(
    choice: Optional[Choice],
    bag: Bag,
    image_topic: str,
    benchmark: Benchmark,
    record: Optional[Path],
    input_name: str = "",
    overwrite: bool = False,
) -> Plan:
    """Scores nothing. With no `choice` the detector is the user's own, in the user's domain."""
    require_labels(bag, input_name)
    if not (benchmark.rate >= 0 and benchmark.timeout > 0):
        raise UavError("the rate and the timeout must be above 0")
    if record:
        refuse_overwrite(record, overwrite)
    paced = {"again": "recorded"} if benchmark.realtime else {}
    replay = _lock_step(
        choice,
        bag,
        image_topic,
        record,
        **({"again": "rate", "rate": benchmark.rate} if benchmark.rate else paced),
        find_rate=benchmark.find_rate,
        raw=benchmark.raw,
        timeout=benchmark.timeout,
        overwrite=overwrite,
        track=benchmark.track,
        setup=json.dumps(describe_setup(choice, input_name or str(bag.path))),
    )
    nodes = [replay]
    if benchmark.track:
        flown = {"confidence": choice.bundle.model.thresholds.confidence} if choice else {}
        nodes.append(NodePlan("uav_tracking", "tracker", flown))
    if choice:
        nodes.append(detector_node(choice, confidence=benchmark.confidence))
    remappings = {"detections": benchmark.detections_topic} if benchmark.detections_topic else {}
    variables = dds.isolated_variables if choice else dds.shared_memory_variables
    nodes = [node._replace(remappings=remappings) for node in nodes]
    return Plan(nodes, variables(os.environ), replay.name)


def evaluate_plan(
    choice: Optional[Choice],
    bag: Bag,
    out: Path,
    image_topic: str = "",
    overwrite: bool = False,
    benchmark: Optional[Benchmark] = None,
    record: Optional[Path] = None,
    input_name: str = "",
    protocol: str = "coco",
    class_map: str = "",
    shared_classes: bool = True,
) -> Plan:
    """A benchmark, with the evaluator listening."""
    for name in REPORT_FILES:
        refuse_overwrite(out / name, overwrite)
    plan = benchmark_plan(
        choice, bag, image_topic, benchmark or Benchmark(), record, input_name, overwrite
    )
    replay, *others = plan.nodes
    played = {**replay.parameters, "wait_for": "image, ground_truth"}
    parameters = {
        "out": str(out.absolute()),
        "overwrite": overwrite,
        "bag": played["bag"],
        "image_topic": played["image_topic"],
        "protocol": protocol,
        "class_map": class_map,
        "shared_classes": shared_classes,
    }
    evaluator = NodePlan("uav_evaluation", "evaluator", parameters, replay.remappings)
    return Plan(
        [*others, replay._replace(parameters=played), evaluator], plan.environment, "evaluator"
    )


def can_score() -> bool:
    """A board may lack the scoring libraries: a Jetson Nano's Python is too old for them."""
    return all(importlib.util.find_spec(name) for name in _SCORING_MODULES)


def is_labelled(bag: Bag) -> bool:
    return labelled.TRUTH_TOPIC in bag.topics and bag.topics[labelled.TRUTH_TOPIC].messages > 0


def require_labels(bag: Bag, input_name: str) -> None:
    if not is_labelled(bag):
        raise UavError(
            f"{input_name or bag.path} has no ground truth to score against: "
            "give a labelled dataset, or a bag made from one by `uav bag create`"
        )


def command_line() -> str:
    return " ".join(map(shlex.quote, [Path(sys.argv[0]).name, *sys.argv[1:]]))


def _lock_step(
    choice: Optional[Choice], bag: Bag, image_topic: str, record: Optional[Path], **more: Any
) -> NodePlan:
    window = choice.device.settings.requests if choice else 1
    folder = str(record.absolute()) if record else ""
    return replay_node(bag, image_topic, mode="lockstep", window=window, record=folder, **more)


def describe_setup(choice: Optional[Choice], input_name: str) -> Dict[str, Any]:
    setup: Dict[str, Any] = {"input": input_name, "command": command_line()}
    if choice is None:
        return setup
    bundle, cost = choice.bundle, choice.bundle.manifest.get("cost", {})
    # Checking the device has loaded its runtime.
    libraries = [sys.modules.get(name) for name in (choice.device.settings.runtime, "numpy", "cv2")]
    return {
        **setup,
        "device": choice.device.name,
        "model": {
            "name": bundle.name,
            "input": f"{bundle.model.input.width}x{bundle.model.input.height}",
            "labels": bundle.model.labels,
            "parameters": cost.get("parameters"),
            "gflops": cost.get("gflops"),
            "bytes": (bundle.folder / bundle.graphs[0].file).stat().st_size,
            "sha256": bundle.graphs[0].sha256,
        },
        "versions": {m.__name__: getattr(m, "__version__", None) for m in libraries if m},
    }
