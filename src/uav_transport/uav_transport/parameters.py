"""Node parameters that take values as people write them."""

import difflib
from typing import Any, Mapping, Sequence, Set, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from uav_vision.errors import UavError, suggestion

Value = TypeVar("Value")
_TYPO_LIKENESS = 0.87  # more than that of max_age and max_gap, which belong to two nodes


def declare(node: Any, name: str, default: Value, description: str, live: bool = False) -> Value:
    """Declare a parameter and return its value. Unless `live`, it is fixed at start."""
    descriptor = ParameterDescriptor(
        description=description, read_only=not live, dynamic_typing=True
    )
    initial = list(default) if isinstance(default, tuple) else default
    return coerce(name, node.declare_parameter(name, initial, descriptor).value, default)


def declare_fields(
    node: Any, defaults: Any, descriptions: Mapping[str, str], live: bool = False
) -> Any:
    """Declare each field of a named tuple, and return one with the values."""
    return defaults._make(
        declare(node, name, default, descriptions[name], live)
        for name, default in defaults._asdict().items()
    )


def refuse_mistyped(node: Any, files: Sequence[str]) -> None:
    """ROS ignores a name that it does not know, which would leave the default to fly.

    One in a file's `/**` section may be another node's, and gets a warning unless it is like ours.
    """
    own = list(node.get_parameters_by_prefix(""))
    others = sorted(_given(node).difference(own))
    if not others:
        return
    shared = _given_to_any_node(node, files)
    for name in others:
        if name not in shared or difflib.get_close_matches(name.lower(), own, 1, _TYPO_LIKENESS):
            raise UavError(
                f"the {node.get_name()} node has no parameter {name}{suggestion(name, own)}"
            )
    node.get_logger().warning(f"ignoring parameters that it lacks: {', '.join(others)}")


def _given(node: Any) -> Set[str]:
    return set(node._parameter_overrides)  # rclpy has no public list of them


def _given_to_any_node(node: Any, files: Sequence[str]) -> Set[str]:
    """Asks ROS what the same files would give to a node of another name."""
    stranger = Node(
        "_any",
        context=node.context,
        cli_args=["--ros-args", *[word for file in files for word in ("--params-file", file)]],
        namespace=node.get_namespace(),
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )
    names = _given(stranger)
    stranger.destroy_node()
    return names


def coerce(name: str, value: Any, like: Value) -> Value:
    """A whole number serves as a float, and "a, b" as a list of names."""
    if isinstance(like, tuple):
        names = value.split(",") if isinstance(value, str) else value or ()
        if isinstance(names, (list, tuple)) and all(isinstance(part, str) for part in names):
            value = tuple(part.strip() for part in names if part.strip())
    elif isinstance(like, float) and type(value) is int:
        value = float(value)
    if type(value) is not type(like):
        kind = "list of names" if isinstance(like, tuple) else type(like).__name__
        raise UavError(f"the parameter {name} must be a {kind}, not {value!r}")
    return value
