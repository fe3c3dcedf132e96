"""Detect, track and locate objects from a camera, an image topic or a recording."""

from typing import Any, Mapping

from uav_perception.launching import chosen, describe, fields
from uav_perception.plans import Plan
from uav_perception.plans.detection import Job, detect_plan

ARGUMENTS = {
    "source": ("", "A camera, stream, pipeline, video, folder or bag; if empty, a topic is read"),
    "image_topic": ("", "The topic of the images (image, if empty), or the one to play from a bag"),
    "calibration": ("", "The source's YAML file from camera_calibration"),
    "track": ("false", "Give each object an id, on `tracks`"),
    "locate": ("false", "Track, and put each object on the ground, on `targets`"),
    "shared": ("true", "With a source, run all nodes in one process, so that frames skip DDS"),
    "isolate": ("true", "Play a bag in a private ROS domain, out of any autopilot's hearing"),
}


def plan(values: Mapping[str, str]) -> Plan:
    return detect_plan(chosen(values), fields(Job(), values))


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, plan)
