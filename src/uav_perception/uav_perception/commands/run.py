"""`uav run`"""

import os
import re
from argparse import ArgumentParser, Namespace

from uav_perception.catalogue import choose
from uav_perception.commands import options
from uav_perception.plans import checked_params_file
from uav_perception.plans.detection import Job, detect_plan
from uav_perception.shared_process import run_shared
from uav_vision.errors import UavError


def configure(parser: ArgumentParser) -> None:
    options.add_model_options(parser)
    options.add_tiling(parser)
    add = parser.add_argument
    add("--source", default="", help="a camera, stream, pipeline, video, folder or bag")
    add("--image-topic", default="", help="the topic of the images (default: image), or a bag's")
    add("--calibration", default="", help="the source's YAML file from camera_calibration")
    add("--track", action="store_true", help="give each object an id")
    add("--locate", action="store_true", help="track, and put each object on the ground")
    add(
        "--no-isolate",
        dest="isolate",
        action="store_false",
        help="play a bag in your own ROS domain, where an autopilot can hear it",
    )
    add("--namespace", default="", help="for every node and topic")
    add("--params-file", default="", help="a ROS parameter file, which overrides the rest")
    parser.set_defaults(shared=True)


def run(arguments: Namespace) -> None:
    namespace = "/" + arguments.namespace.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_][A-Za-z0-9_]*)+", namespace):
        raise UavError("a namespace has letters, digits and _ between slashes, and no digit first")
    params_file = checked_params_file(arguments.params_file)
    job = Job._make(getattr(arguments, name) for name in Job._fields)
    plan = detect_plan(choose(arguments.device, arguments.model, options.tiling(arguments)), job)
    os.environ.update(plan.environment)
    status = run_shared(plan.nodes, params_file, ["--ros-args", "--remap", f"__ns:={namespace}"])
    if status:
        raise SystemExit(status)
