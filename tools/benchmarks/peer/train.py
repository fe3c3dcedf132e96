"""Trains an Ultralytics model from scratch on the images that `uav train` would learn from."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import torch
from ultralytics import YOLO
from yolo_layout import write_yolo_data

from uav_training.data import load_data
from uav_training.recipe import load_recipe

# A step for each small batch and a short warm-up: its defaults are meant for days of training.
ON_CPU = {"device": "cpu", "batch": 8, "nbs": 8, "warmup_epochs": 0.5, "close_mosaic": 3}
ON_GPU = {"batch": 32, "nbs": 32, "optimizer": "MuSGD", "workers": 4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["yolo26n", "yolo11n"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folder", type=Path, help="gets MODEL.pt; one that is there trains on")
    parser.add_argument("--recipe", default="aerial", help="whose held-out images to leave out")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--minutes", type=float, help="in place of epochs")
    options = parser.parse_args()
    data = load_data(options.dataset, load_recipe(options.recipe))
    options.folder.mkdir(parents=True, exist_ok=True)
    weights = options.folder / f"{options.model}.pt"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        layout = write_yolo_data(data.training, data.validation, data.labels, scratch)
        model = YOLO(weights if weights.exists() else f"{options.model}.yaml")
        cores = len(os.sched_getaffinity(0))
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
        model.train(
            data=layout,
            epochs=options.epochs,
            time=options.minutes and options.minutes / 60,
            project=scratch,
            cache="ram",
            pretrained=weights.exists(),
            val=False,
            plots=False,
            **(ON_GPU if torch.cuda.is_available() else ON_CPU),
        )
        shutil.copy(model.trainer.last, weights)
    # What the benchmark kept of any earlier weights.
    for kept in (f"{options.model}.onnx", f"{options.model} *.ap50"):
        for path in options.folder.glob(kept):
            path.unlink()


if __name__ == "__main__":
    main()
