"""Runs a plan that ends by itself, each node in its own process, without `launch`."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Dict

import yaml

from uav_perception.plans import NodePlan, Plan
from uav_transport.segments import remove_segments, segments_of
from uav_vision.errors import UavError

_POLL_SECONDS = 0.02
_STOP_SECONDS = 1.0  # within the time that `stopping` allows
_PR_SET_PDEATHSIG = 1


def run_plan(plan: Plan) -> None:
    processes: Dict[str, subprocess.Popen[bytes]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for node in plan.nodes:
                processes[node.name] = _start(node, plan, Path(scratch))
            _wait(processes, plan)
        finally:
            _stop(processes)


def _start(node: NodePlan, plan: Plan, scratch: Path) -> "subprocess.Popen[bytes]":
    file = scratch / f"{node.name}.yaml"
    file.write_text(parameter_file(node), "utf-8")
    command = [
        sys.executable,
        "-m",
        f"{node.package}.node",
        "--ros-args",
        "--params-file",
        str(file),
    ]
    for name, target in node.remappings.items():
        command += ["--remap", f"{name}:={target}"]
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        command,
        env={
            "RCUTILS_CONSOLE_OUTPUT_FORMAT": "{name}: {message}",
            **os.environ,
            **plan.environment,
        },
        start_new_session=True,  # Ctrl-C reaches this process alone, which then stops the nodes
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )


def parameter_file(node: NodePlan) -> str:
    """rcl takes any unquoted value that looks like a number or a boolean for one."""
    lines = ["/**:", "  ros__parameters:"]
    for name, value in node.parameters.items():
        style = '"' if isinstance(value, str) else None
        text = yaml.safe_dump(value, default_style=style, width=sys.maxsize).splitlines()[0]
        lines.append(f"    {name}: {text}")
    return "\n".join(lines) + "\n"


def _wait(processes: "Dict[str, subprocess.Popen[bytes]]", plan: Plan) -> None:
    while True:
        for name, process in processes.items():
            if process.poll():
                raise UavError(f"the {name} node failed with status {process.returncode}")
        if plan.last and processes[plan.last].returncode == 0:
            return
        if processes["detector"].returncode == 0:
            raise UavError("the detector node was stopped")
        time.sleep(_POLL_SECONDS)


def _stop(processes: "Dict[str, subprocess.Popen[bytes]]") -> None:
    for process in processes.values():
        process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes.values():
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            segments = segments_of(process.pid)
            process.kill()
            process.wait()
            remove_segments(segments)
