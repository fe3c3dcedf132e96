"""Each head learns real images by heart, so its targets, loss and decoder agree."""

import numpy as np
import pytest
import torch

from uav_data.readers import read_dataset
from uav_evaluation.metrics import score
from uav_training.augment import required_objects
from uav_training.checkpoint import Checkpoint
from uav_training.networks import family
from uav_training.recipe import Recipe
from uav_training.trainer import Trainer
from uav_training.validation import TorchRuntime, detect_samples
from uav_training.world import World
from uav_vision.detector import Detector

SIZE, IMAGES, MIN_OBJECTS = (320, 192), 3, 5
NO_AUGMENTATION = {
    "crop": None,
    "mosaic": 0,
    "scale": (1, 1),
    "jitter": 0,
    "hue": 0,
    "saturation": 1,
    "exposure": 1,
    "flip": 0,
    "balance": 0,
}


@pytest.fixture(scope="module")
def photographs(shared_data):
    """Whole images: those whose smallest object best survives shrinking to SIZE."""
    dataset = read_dataset(shared_data / "visdrone", "train")
    usable = [
        s
        for s in dataset.samples
        if len(required_objects(s)) >= MIN_OBJECTS and not len(s.truth.ignored)
    ]
    usable.sort(key=lambda sample: -required_objects(sample).sizes.min() / sample.width)
    return usable[:IMAGES], list(dataset.labels)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["swiftcentre", "yolo-rtuav", "centernet-resnet18", "centernet-triplet-resnet18"]
)
def test_overfits_a_few_real_images(name, photographs, tmp_path):
    samples, labels = photographs
    recipe = Recipe(
        network=name,
        size=SIZE,
        resize="letterbox",
        steps=200,
        batch=IMAGES,
        optimizer="adam",
        learning_rate=0.002,
        validations=1,
        **NO_AUGMENTATION,
    )
    sizes = np.vstack([required_objects(s).sizes * SIZE[0] / s.width for s in samples])
    state = Checkpoint(recipe, labels, family(name).options(recipe, sizes), {})
    torch.manual_seed(0)
    network = state.build()
    Trainer(tmp_path, state, network, (samples, samples), World(torch.device("cpu"))).train()

    network.load_state_dict(state.best_weights)
    detector = Detector(state.model_spec(network), TorchRuntime(network))
    scores = score(detect_samples(detector, samples), labels)
    print(f"{name}: AP50 {scores.ap50:.3f}, AP {scores.ap:.3f} on {len(sizes)} objects")
    # Triplets lose some of one image's crowd of 24 people, and find every other class.
    assert scores.ap50 > (0.85 if "triplet" in name else 0.9)
