"""Asks whichever node publishes the detections how it was set."""

import threading
from typing import Any, Dict

from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

# Only these, since another party's parameters may hold a password.
_NAMES = (
    "confidence", "classes", "nms_overlap", "max_detections",
    "model", "runtime", "target", "precision", "requests",
    "tile", "tile_size", "tile_overlap",
)  # fmt: skip
_PATIENCE_SECONDS = 2.0


def read_settings(node: Any) -> Dict[str, Any]:
    """Another thread must be spinning `node`. What the detector does not tell is left out."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name("detections"))
    if not publishers:
        return {}
    name = f"{publishers[0].node_namespace.rstrip('/')}/{publishers[0].node_name}"
    settings: Dict[str, Any] = {"node": name}
    client = node.create_client(GetParameters, f"{name}/get_parameters")
    if not client.wait_for_service(_PATIENCE_SECONDS):
        return settings
    for key in _NAMES:  # one at a time, because a name that the node lacks empties the whole reply
        reply, arrived = client.call_async(GetParameters.Request(names=[key])), threading.Event()
        reply.add_done_callback(lambda _, event=arrived: event.set())
        if not arrived.wait(_PATIENCE_SECONDS):
            break
        for value in map(parameter_value_to_python, reply.result().values):
            if value is not None:
                settings[key] = _plain(key, value)
    return settings


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, (str, int, float)):
        if key != "classes":
            return value
        value = str(value).split(",")
    return [str(part).strip() for part in value if str(part).strip()]
