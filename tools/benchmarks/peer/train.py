"""Trains an Ultralytics model from scratch on the images that `uav train` would learn from."""

import argparse
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import torch
from ultralytics import YOLO
from yolo_layout import write_yolo_data

from uav_training.data import load_data
from uav_training.recipe import load_recipe

# A step for each small batch and a short warm-up: its defaults are meant for days of training.
SHORT_RUN = {"batch": 8, "nbs": 8, "warmup_epochs": 0.5, "close_mosaic": 3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["yolo26n", "yolo11n"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folder", type=Path, help="gets MODEL.pt and MODEL.json")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    data = load_data(options.dataset, load_recipe("swiftcentre"))
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        layout = write_yolo_data(data.training, data.validation, data.labels, scratch)
        model = YOLO(f"{options.model}.yaml")
        cores, marks = len(os.sched_getaffinity(0)), []
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
        for event in ("on_train_start", "on_train_epoch_end"):
            model.add_callback(event, lambda _: marks.append(time.process_time()))
        model.train(
            data=layout,
            epochs=options.epochs,
            project=scratch,
            device="cpu",
            cache="ram",
            pretrained=False,
            val=False,
            plots=False,
            **SHORT_RUN,
        )
        shutil.copy(model.trainer.last, options.folder / f"{options.model}.pt")
    spent = {"images": len(data.training) * options.epochs, "cpu_seconds": marks[-1] - marks[0]}
    (options.folder / f"{options.model}.json").write_text(json.dumps(spent))
    print(spent)


if __name__ == "__main__":
    main()
