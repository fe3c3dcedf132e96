import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_data.dataset import Sample
from uav_training.augment import Batches
from uav_training.batch import Batch
from uav_training.networks import build_network
from uav_training.networks.anchors import PAPER_ANCHORS, fit_anchors
from uav_training.recipe import Recipe
from uav_vision.detections import Detections
from uav_vision.letterbox import InputSpec
from uav_vision.truth import GroundTruth

SPEC = InputSpec(192, 128, 32, "aspect")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Black, with two white objects and one blue ignored region."""
    boxes, ignored = [[30, 40, 70, 100], [200, 120, 260, 150]], [[120, 20, 180, 80]]
    image = np.zeros((200, 300, 3), np.uint8)
    for (left, top, right, bottom), colour in zip(
        boxes + ignored, [255, 255, (255, 0, 0)], strict=True
    ):
        image[top:bottom, left:right] = colour
    path = tmp_path_factory.mktemp("augment") / "a.png"
    cv2.imwrite(str(path), image)
    truth = GroundTruth(Detections(boxes, [1, 1], [0, 1]), np.array(ignored, float))
    return Sample("a", path, 300, 200, truth, "a")


@pytest.fixture(scope="module")
def ellipse(tmp_path_factory):
    image = cv2.ellipse(
        np.zeros((200, 300, 3), np.uint8), ((159.5, 94.5), (80, 30), 0), (255,) * 3, -1
    )
    path = tmp_path_factory.mktemp("augment") / "a.png"
    cv2.imwrite(str(path), image)
    truth = GroundTruth(Detections([[120, 80, 200, 110]], [1], [0]), np.empty((0, 4)))
    return Sample("a", path, 300, 200, truth, "a")


def batches(sample, **changes):
    recipe = Recipe(network="yolo-rtuav", steps=1, hue=0, saturation=1, exposure=1, **changes)
    return Batches([sample], SPEC, recipe, size=2)


@settings(max_examples=40)
@given(step=st.integers(0, 10**6), crop=st.sampled_from([None, 96]), cache=st.sampled_from([0, 1]))
def test_labels_follow_their_pixels(sample, step, crop, cache):
    batch = batches(sample, crop=crop, cache_gb=cache)[step]
    for index, image in enumerate(batch.images.numpy()):
        explained = batch.ignored[index].numpy().repeat(4, 0).repeat(4, 1)
        for left, top, right, bottom in batch.boxes[batch.owners == index].round().int().tolist():
            assert (image[top + 1 : bottom - 1, left + 1 : right - 1] > 200).all()
            explained[top:bottom, left:right] = True
        nearly = cv2.dilate(explained.astype(np.uint8), np.ones((5, 5), np.uint8))
        solid = cv2.erode((image[..., 0] > 200).astype(np.uint8), np.ones((5, 5)), borderValue=0)
        assert not (solid > nearly).any()


@settings(max_examples=40)
@given(step=st.integers(0, 10**6))
def test_a_turned_ellipse_keeps_a_tight_box(ellipse, step):
    batch = batches(ellipse, rotation=45, mosaic=0, crop=None, scale=(0.6, 0.9))[step]
    for image, box in zip(batch.images.numpy(), batch.boxes, strict=True):
        left, top, width, height = cv2.boundingRect((image[..., 0] > 160).astype(np.uint8))
        np.testing.assert_allclose(box, [left, top, left + width, top + height], atol=1.2)


def test_a_batch_depends_only_on_the_seed_and_step(sample):
    first = batches(sample)[5].images
    assert torch.equal(first, batches(sample)[5].images)
    assert not torch.equal(first, batches(sample)[6].images)
    assert not torch.equal(first, batches(sample, seed=1)[5].images)


def test_yolo_learns_nothing_in_an_ignored_region():
    network = build_network("yolo-rtuav", 2, {"anchors": PAPER_ANCHORS, "anchor_iou": 1})
    outputs = [torch.zeros(1, 21, 64 // s, 64 // s, requires_grad=True) for s in (8, 16)]
    ignored = torch.zeros(1, 16, 16, dtype=bool)
    ignored[:, :, 8:] = True
    one = torch.zeros(1, dtype=torch.long)
    batch = Batch(torch.zeros(1, 64, 64, 3), torch.tensor([[4.0, 4, 14, 18]]), one, one, ignored)
    sum(network.loss(outputs, batch).values()).backward()
    for output in outputs:
        left, right = output.grad.chunk(2, dim=3)
        assert left.any() and not right.any()


def test_anchors_find_the_sizes_in_the_data():
    sizes = np.array([[4, 8], [12, 6], [20, 20], [30, 60], [90, 50], [150, 150]], float)
    noise = np.random.default_rng(0).uniform(0.95, 1.05, (600, 2))
    assert np.allclose(fit_anchors(sizes.repeat(100, axis=0) * noise), sizes, rtol=0.03)
