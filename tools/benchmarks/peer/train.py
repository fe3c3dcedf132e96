"""Trains an Ultralytics model from scratch on the images that `uav train` would learn from."""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ultralytics import YOLO

from uav_data.dataset import Sample
from uav_training.augment import required_objects
from uav_training.data import load_data
from uav_training.recipe import load_recipe

# A step for each small batch and a short warm-up: its defaults are meant for days of training.
SHORT_RUN = {"batch": 8, "nbs": 8, "warmup_epochs": 0.5, "close_mosaic": 3}


def write_split(samples: Sequence[Sample], folder: Path) -> str:
    folder.mkdir()
    for index, sample in enumerate(samples):
        (folder / f"{index}{sample.path.suffix}").symlink_to(sample.path.resolve())
        objects = required_objects(sample)
        shares = np.hstack([objects.centres, objects.sizes]) / ((sample.width, sample.height) * 2)
        rows = np.column_stack([objects.classes, shares.clip(0, 1)])
        np.savetxt(folder / f"{index}.txt", rows, "%g")
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["yolo26n", "yolo11n"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folder", type=Path, help="gets MODEL.pt and MODEL.json")
    parser.add_argument("--epochs", type=int, default=12)
    options = parser.parse_args()
    data = load_data(options.dataset, load_recipe("yolo-rtuav"))
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        splits = {
            "train": write_split(data.training, scratch / "train"),
            "val": write_split(data.validation, scratch / "val"),
        }
        (scratch / "data.yaml").write_text(json.dumps({**splits, "names": data.labels}))
        model = YOLO(f"{options.model}.yaml")
        marks = []
        for event in ("on_train_start", "on_train_epoch_end"):
            model.add_callback(event, lambda _: marks.append(time.process_time()))
        model.train(
            data=scratch / "data.yaml",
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
