"""Our samples in the layout that Ultralytics reads."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uav_data.dataset import Sample


def write_yolo_data(
    train: Sequence[Sample], val: Sequence[Sample], labels: Sequence[str], folder: Path
) -> Path:
    """Returns its data.yaml. The images are links."""
    for split, samples in (("train", train), ("val", val)):
        (folder / split).mkdir(parents=True)
        for index, sample in enumerate(samples):
            (folder / split / f"{index}{sample.path.suffix}").symlink_to(sample.path.resolve())
            objects = sample.truth.objects[sample.truth.objects.scores > 0]
            shares = np.hstack([objects.centres, objects.sizes]) / (
                [sample.width, sample.height] * 2
            )
            rows = np.column_stack([objects.classes, shares.clip(0, 1)])
            np.savetxt(folder / split / f"{index}.txt", rows, "%g")
    data = folder / "data.yaml"
    data.write_text(json.dumps({"train": "train", "val": "val", "names": list(labels)}))
    return data
