"""Runs this project and the usual Ultralytics tools side by side, and prints Markdown tables.

docs/performance.md has the commands and the method.
"""

import argparse
import os
import tempfile
from pathlib import Path

from bench import Bench
from commands import compare_commands
from networks import compare_networks
from nodes import every_scene, fastest_peer, headlines

from uav_vision.memory import keep_freed_memory

PARTS = {"headlines": headlines, "scenes": every_scene, "commands": compare_commands}
EVERYTHING = [*PARTS, "networks"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="VisDrone's training images")
    parser.add_argument("val", type=Path, help="VisDrone's images to score on")
    parser.add_argument("weights", type=Path, help="the folder that train.py wrote both models to")
    parser.add_argument("--model", default="", help="ours (default: the CPU's)")
    parser.add_argument("--peer", help="such as 'yolo26n OpenVINO' (default: find the fastest)")
    parser.add_argument("--parts", nargs="*", choices=EVERYTHING, default=EVERYTHING)
    parser.add_argument(
        "--also", nargs="*", default=[], help="more bundles for the networks' table"
    )
    parser.add_argument("--chart", type=Path, help="an image file for accuracy against time")
    options = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=scratch)
        bench = Bench(options.train, options.val, options.weights, Path(scratch), options.model)
        peer = options.peer or fastest_peer(bench)
        for part in options.parts:
            if part in PARTS:
                PARTS[part](bench, peer)
        if "networks" in options.parts:
            compare_networks(bench, options.also, options.chart)


main()
