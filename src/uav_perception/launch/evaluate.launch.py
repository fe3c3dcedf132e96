"""Replay a labelled bag through a detector, write the report or a recording to score, and exit."""

from pathlib import Path
from typing import Any, Mapping

from uav_perception.launching import chosen, describe, fields, flag
from uav_perception.plans import Plan
from uav_perception.plans.evaluation import Benchmark, benchmark_plan, can_score, evaluate_plan
from uav_transport.bags.reader import Bag
from uav_vision.errors import UavError

_USUAL = Benchmark()
ARGUMENTS = {
    "bag": (None, "A labelled bag"),
    "out": ("evaluation", "The folder for the report, or for the recording"),
    "image_topic": ("", "The bag's image topic, if it has several"),
    "overwrite": ("false", "Replace a report or recording that is already there"),
    "score": ("true", "If false, or if the scoring libraries are missing, only record the run"),
    "protocol": ("coco", "coco, visdrone or voc"),
    "class_map": ("", "FROM=TO pairs that rename classes of either side"),
    "shared_classes": ("false", "Leave out labelled classes that the detector lacks"),
    "confidence": (str(_USUAL.confidence), "The detector's threshold"),
    "realtime": ("false", "Also play the bag at its own pace, and score what arrived in time"),
    "rate": ("0", "As realtime, at this many frames a second"),
    "find_rate": ("false", "Find the highest rate with under 5% dropped"),
    "track": ("false", "Run the tracker, and score its tracks"),
    "external": ("false", "Start no detector: play into this ROS domain, for a node of your own"),
    "detections_topic": ("", "Where that node publishes, if not on detections"),
    "raw": ("false", "Play compressed images as sensor_msgs/Image"),
    "timeout": (str(_USUAL.timeout), "Seconds to wait for a frame's detections"),
}


def plan(values: Mapping[str, str]) -> Plan:
    if flag(values, "external") and flag(values, "tile"):
        raise UavError("tile sets our own detector, which external does not start")
    choice = None if flag(values, "external") else chosen(values)
    bag, out = Bag(Path(values["bag"]).expanduser()), Path(values["out"]).expanduser()
    topic, overwrite = values["image_topic"], flag(values, "overwrite")
    benchmark = fields(_USUAL, values)
    if flag(values, "score") and can_score():
        return evaluate_plan(
            choice,
            bag,
            out,
            topic,
            overwrite,
            benchmark,
            protocol=values["protocol"],
            class_map=values["class_map"],
            shared_classes=flag(values, "shared_classes"),
        )
    record = out / "recording"
    recording_plan = benchmark_plan(choice, bag, topic, benchmark, record, overwrite=overwrite)
    print(f"Recording only. Score it on any machine with: uav eval {record} --out DIR", flush=True)
    return recording_plan


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, plan)
