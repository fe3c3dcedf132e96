"""SwiftCentre's labels, loss and decoder agree with each other."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_training.batch import Batch
from uav_training.networks.swift_loss import STRIDE, swift_loss
from uav_vision.heads import create_head
from uav_vision.heads.centres import BOX_FIELDS

WIDTH, HEIGHT, CLASSES = 96, 64, 3


@st.composite
def boxes(draw):
    left, top = draw(st.integers(0, WIDTH - 2)), draw(st.integers(0, HEIGHT - 2))
    return [left, top, draw(st.integers(left + 2, WIDTH)), draw(st.integers(top + 2, HEIGHT))]


def batch_of(corners, label=0, ignored=False):
    return Batch(
        torch.zeros(1, HEIGHT, WIDTH, 3, dtype=torch.uint8),
        torch.tensor(corners, dtype=torch.float32).reshape(-1, 4),
        torch.full((len(corners),), label),
        torch.zeros(len(corners), dtype=torch.long),
        torch.full((1, HEIGHT // 4, WIDTH // 4), ignored),
    )


def blank_map():
    return torch.zeros(1, BOX_FIELDS + CLASSES, HEIGHT // STRIDE, WIDTH // STRIDE)


def gradient(output, batch):
    output.requires_grad_()
    sum(swift_loss(output, batch).values()).backward()
    return output.grad[0]


@settings(max_examples=40)
@given(boxes(), st.integers(0, CLASSES - 1))
def test_the_map_that_the_loss_wants_decodes_to_the_object(box, label):
    output, corners = blank_map(), torch.tensor(box).view(2, 2) / STRIDE
    cells = torch.stack(torch.meshgrid(*map(torch.arange, output.shape[:1:-1]), indexing="xy"))
    output[0, 1:3] = corners.mean(0)[:, None, None] - cells - 0.5
    output[0, 3:5] = corners.diff(dim=0).log().view(2, 1, 1)
    output[0, BOX_FIELDS + label] = 20
    wanted = gradient(output.clone(), batch_of([box], label))[0] < 0
    output[0, 0] = torch.where(wanted, 20, -20)

    assert sum(swift_loss(output, batch_of([box], label)).values()) < 1e-3
    head = create_head({"type": "centres", "stride": STRIDE}, CLASSES)
    found = head.suppress(head.candidates([output[0].numpy()], 0.5), 0.45)
    assert found.classes.tolist() == [label]
    np.testing.assert_allclose(found.boxes, [box], atol=1e-3)


@settings(max_examples=40)
@given(st.lists(boxes(), max_size=12))
def test_any_crowd_gives_finite_gradients_and_some_box_to_learn(corners):
    found = gradient(blank_map(), batch_of(corners))
    assert found.isfinite().all()
    assert found[1:].any() == bool(corners)


def test_an_ignored_region_is_not_taught_to_be_background():
    assert (gradient(blank_map(), batch_of([]))[0] > 0).all()
    assert not gradient(blank_map(), batch_of([], ignored=True)).any()
