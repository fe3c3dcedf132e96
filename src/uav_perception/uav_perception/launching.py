"""A plan as `launch` actions, with the arguments that every launch file takes."""

import json
import os
import sys
from typing import Any, Callable, Collection, Dict, List, Mapping, Optional, Tuple

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchDescription
from uav_perception import shared_process
from uav_perception.catalogue import Choice, choose
from uav_perception.devices import AUTO, device_names
from uav_perception.plans import NodePlan, Plan, checked_params_file
from uav_vision.errors import UavError, suggestion
from uav_vision.tiling import DESCRIPTIONS, UNTILED

Arguments = Mapping[str, Tuple[Optional[str], str]]  # name to default and description

_SWITCH = ("true", "false")
_LOG_LEVELS = ("debug", "info", "warn", "error", "fatal")
_COMMON: Arguments = {
    "device": (AUTO, f"{AUTO}, {', '.join(device_names())}, or a profile's file"),
    "model": ("", "A shipped model or a bundle's folder; the device's default if empty"),
    **{name: (str(value).lower(), DESCRIPTIONS[name]) for name, value in UNTILED._asdict().items()},
    "namespace": ("", "For every node and topic"),
    "params_file": ("", "A ROS parameter file, which overrides what is chosen here"),
    "use_sim_time": ("false", "true or false"),
    "log_level": ("info", ", ".join(_LOG_LEVELS)),
}
# Read by launch and launch_ros themselves.
_BUILT_IN = (
    "emulate_tty", "launch-prefix", "launch-prefix-filter",
    "ros_namespace", "sigkill_timeout", "sigterm_timeout",
)  # fmt: skip
_RESPAWN_SECONDS = 2.0


def describe(arguments: Arguments, make_plan: Callable[[Dict[str, str]], Plan]) -> Any:
    everything = {**arguments, **_COMMON}

    def start(context: Any) -> List[Any]:
        values = {name: context.launch_configurations[name] for name in everything}
        if _is_launched_directly(context):
            _refuse_unknown(context.argv, everything)
        _check_choice(values, "log_level", _LOG_LEVELS)
        for name, (default, _) in everything.items():
            if default in _SWITCH:
                _check_choice(values, name, _SWITCH)
        plan = make_plan(values)
        params_file = checked_params_file(values["params_file"])
        if plan.shared:
            return [_shared(plan, params_file, values)]
        return [_node(node, plan, params_file, values) for node in plan.nodes]

    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in everything.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def flag(values: Mapping[str, str], name: str) -> bool:
    return values[name].lower() == "true"


def fields(usual: Any, values: Mapping[str, str]) -> Any:
    """A named tuple like `usual`, from the arguments of the same names."""
    return usual._make(_like(value, values, name) for name, value in usual._asdict().items())


def chosen(values: Mapping[str, str]) -> Choice:
    return choose(values["device"], values["model"], fields(UNTILED, values))


def _like(usual: Any, values: Mapping[str, str], name: str) -> Any:
    try:
        return flag(values, name) if isinstance(usual, bool) else type(usual)(values[name])
    except ValueError:
        kind = "whole number" if isinstance(usual, int) else "number"
        raise UavError(f"{name} must be a {kind}, not {values[name]!r}") from None


def _is_launched_directly(context: Any) -> bool:
    """Under a user's own launch file, the command line's arguments are that file's."""
    root = getattr(context.locals.event, "launch_description", None)
    # Unlike `ros2 launch`, a program may run this description with no file round it.
    file = getattr(context.locals, "current_launch_file_path", None)
    return root is not None and any(
        isinstance(entity, IncludeLaunchDescription)
        and os.path.abspath(entity.launch_description_source.location) == file
        for entity in root.entities
    )


def _refuse_unknown(words: List[str], known: Collection[str]) -> None:
    for name in (word.partition(":=")[0] for word in words):
        if name not in known and name not in _BUILT_IN:
            raise UavError(
                f"there is no argument {name}; --show-args lists them{suggestion(name, known)}"
            )


def _check_choice(values: Mapping[str, str], name: str, choices: Collection[str]) -> None:
    if values[name].lower() not in choices:
        raise UavError(
            f"{name} must be {' or '.join(choices)}, not {values[name]!r}"
            + suggestion(values[name], choices)
        )


def _node(node: NodePlan, plan: Plan, params_file: str, values: Mapping[str, str]) -> Any:
    parameters = {**node.parameters, "use_sim_time": flag(values, "use_sim_time")}
    return Node(
        package=node.package,
        executable=node.name,
        name=node.name,
        parameters=[parameters, params_file] if params_file else [parameters],
        remappings=list(node.remappings.items()),
        additional_env=plan.environment,
        **_process(f"the {node.name} node", node.name == plan.last, plan, values),
    )


def _shared(plan: Plan, params_file: str, values: Mapping[str, str]) -> Any:
    # Not on the command line, which launch logs: a source may hold a password.
    job = {shared_process.JOB_VARIABLE: json.dumps([plan.nodes, params_file])}
    return Node(
        executable=sys.executable,
        arguments=["-m", shared_process.__name__],
        exec_name="uav",
        parameters=[{"use_sim_time": flag(values, "use_sim_time")}],
        additional_env={**plan.environment, **job},
        **_process("the shared process", True, plan, values),
    )


def _process(title: str, is_last: bool, plan: Plan, values: Mapping[str, str]) -> Dict[str, Any]:
    def ended(event: Any, context: Any) -> List[Any]:
        if context.is_shutdown:
            return []
        if event.returncode:  # only an exception makes `ros2 launch` exit with a failure
            raise UavError(f"{title} failed with status {event.returncode}")
        return [Shutdown(reason="finished")] if is_last else []

    return {
        "namespace": values["namespace"] or None,
        "ros_arguments": ["--log-level", values["log_level"]],
        "output": "screen",
        "respawn": plan.last is None,
        "respawn_delay": _RESPAWN_SECONDS,
        "on_exit": ended if plan.last else None,
    }
