"""The `uav` command. A subcommand's module is loaded only when it is called."""

import argparse
import contextlib
import importlib
import logging
import re
import sys
from typing import List, Optional

from uav_perception.stopping import stop_on_signals
from uav_vision.errors import UavError, suggestion

# Each is a module in `commands`, with `configure(parser)` and `run(arguments)`.
COMMANDS = {
    "detect": "Find objects in images, a video, a dataset or a bag",
    "eval": "Score a model on a labelled bag or dataset",
    "demo": "Replay a generated flight, or your own footage, through the ROS nodes",
    "bag": "Make a labelled bag from a dataset, or describe a bag",
    "models": "List the shipped models, or the networks that can be trained",
    "run": "Run the camera, detector, tracker and locator in one process, without launch",
    "doctor": "Say what is installed, which devices will work, and how to fix the rest",
    "bench": "Check a device's boxes against a bundle's reference, and time each stage",
    "engine": "Build a TensorRT engine ahead of the flight",
    "import": "Turn a YOLO, torchvision or Darknet model into a model bundle",
    "train": "Train a network on a labelled dataset",
    "export": "Turn a training run into a model bundle",
}
_TRAINING_LIBRARIES = {
    "matplotlib",
    "nncf",
    "onnx",
    "pydantic",
    "safetensors",
    "timm",
    "torch",
    "torchvision",
}


def main(words: Optional[List[str]] = None) -> int:
    """A caller that gives the `words` keeps its own handling of signals."""
    own_process = words is None
    words = sys.argv[1:] if words is None else words
    logging.basicConfig(format="%(message)s")
    for package in ("uav_perception", "uav_training", "uav_vision"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        with stop_on_signals() if own_process else contextlib.ExitStack():
            _run(words)
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        print(f"error: `uav {words[0]}` {_remedy(error.name or '')}", file=sys.stderr)
        return 1
    except (UavError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _run(words: List[str]) -> None:
    parser = argparse.ArgumentParser("uav", description="Small-object detection for drones.")
    choices = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    choices.required = True
    for name, summary in COMMANDS.items():
        subparser = choices.add_parser(name, help=summary, description=f"{summary}.")
        if words[:1] == [name]:
            command = importlib.import_module(f"uav_perception.commands.{name}")
            command.configure(subparser)
    arguments, strays = parser.parse_known_args(words)
    if strays:
        chosen = choices.choices[arguments.command]
        name = re.split(":?=", strays[0])[0].lstrip("-")
        options = re.findall(r"--[\w-]+", chosen.format_usage())
        chosen.error(f"unknown argument {strays[0]}{suggestion('--' + name, options)}")
    command.run(arguments)


def _remedy(module: str) -> str:
    package = module.partition(".")[0]
    if package in _TRAINING_LIBRARIES:
        return f"needs {package}: use `tools/env --with train uav`, or install the `train` extra"
    return f"needs the package {package}, which is not installed here (docs/install.md)"


if __name__ == "__main__":
    raise SystemExit(main())
