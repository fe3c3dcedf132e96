"""Runs a plan's nodes in this process, and hands a camera's frames over by reference."""

import importlib
import json
import os
import tempfile
from functools import partial
from typing import Any, Callable, Dict, List, Optional, Sequence

from rclpy.impl.implementation_singleton import rclpy_implementation

from uav_perception.plans import NodePlan
from uav_perception.processes import parameter_file
from uav_transport.running import run_nodes
from uav_vision.errors import UavError

JOB_VARIABLE = "UAV_SHARED_JOB"  # from launch: JSON of the nodes and the user's parameter file
_CLASSES = {
    "camera": ("uav_camera.node", "CameraNode"),
    "detector": ("uav_detector.node", "DetectorNode"),
    "locator": ("uav_tracking.locator", "LocatorNode"),
    "replay": ("uav_replay.node", "ReplayNode"),
    "tracker": ("uav_tracking.tracker", "TrackerNode"),
}


def run_shared(
    nodes: Sequence[NodePlan], params_file: str = "", ros_arguments: Optional[List[str]] = None
) -> int:
    """Returns the exit status. A camera must come after the nodes that take its frames."""
    has_camera = any(node.name == "camera" for node in nodes)
    created: List[Any] = []

    def create(node: NodePlan) -> Any:
        module, name = _CLASSES[node.name]
        options: Dict[str, Any] = {}
        if node.name in ("detector", "tracker"):
            options["subscribe"] = not has_camera
        elif node.name == "camera":
            options["sinks"] = [other.offer for other in created if hasattr(other, "offer")]
        node_class = getattr(importlib.import_module(module), name)
        created.append(_create(partial(node_class, **options), node, params_file))
        return created[-1]

    factories = [partial(create, node) for node in nodes]
    return run_nodes(factories, ros_arguments, params_file=params_file)


def _create(factory: Callable[..., Any], node: NodePlan, params_file: str) -> Any:
    # A file, since rcl logs a `--param` argument at the debug level, password and all.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".yaml") as file:
        file.write(parameter_file(node))
        file.flush()
        arguments = ["--ros-args"]
        # rcl refuses a file with no parameters in it.
        for path in filter(None, [node.parameters and file.name, params_file]):
            arguments += ["--params-file", str(path)]
        for topic, target in node.remappings.items():
            arguments += ["--remap", f"{topic}:={target}"]
        try:
            return factory(cli_args=arguments)
        except rclpy_implementation.RCLInvalidROSArgsError as error:
            raise UavError(f"a parameter file or topic name is not valid: {error}") from error


def main() -> int:
    nodes, params_file = json.loads(os.environ.pop(JOB_VARIABLE))
    return run_shared([NodePlan(*fields) for fields in nodes], params_file)


if __name__ == "__main__":
    raise SystemExit(main())
