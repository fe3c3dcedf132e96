"""Imitation pulls a student's map to its teacher's, and nowhere else."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_training.distillation import Imitation
from uav_training.networks.swift import SwiftCentre
from uav_training.networks.teacher import SwiftTeacher
from uav_vision.heads.centres import BOX_FIELDS

CLASSES = 3
SMALL = SwiftCentre(CLASSES, (8, 8, 16, 16), (0, 0, 0), patches=True)


def random_maps(seed):
    torch.manual_seed(seed)
    shapes = ((BOX_FIELDS + CLASSES, 4, 6), (8, 4, 6), (16, 2, 3))
    return [2 * torch.randn(2, *shape) for shape in shapes]


def map_loss(student, teacher):
    return Imitation(SMALL, SMALL)(student, teacher)["teacher's map"]


@settings(max_examples=25)
@given(st.integers(0, 1000))
def test_the_loss_falls_to_zero_on_the_way_to_the_teachers_map(seed):
    student, teacher = random_maps(seed), random_maps(seed + 1)
    losses = [
        map_loss([student[0].lerp(teacher[0], share), *student[1:]], teacher).item()
        for share in (0, 0.5, 0.9, 1)
    ]
    assert losses == sorted(set(losses), reverse=True)
    assert abs(losses[-1]) < 1e-4


def test_boxes_and_classes_are_not_copied_from_background():
    student, teacher = random_maps(0), random_maps(1)
    teacher[0][:, 0] = -40
    teacher[0][0, 0, 1, 2] = 5
    map_loss([student[0].requires_grad_(), *student[1:]], teacher).backward()
    taught = student[0].grad[:, 1:].abs().sum(1) > 1e-9
    assert taught.nonzero().tolist() == [[0, 1, 2]]


def test_the_large_teacher_reaches_every_weight_of_a_student():
    teacher, images = SwiftTeacher(CLASSES).eval(), torch.rand(2, 3, 64, 96) * 255
    with torch.no_grad():
        wanted = teacher.maps(images)
    sum(Imitation(SMALL, teacher)(SMALL.maps(images), wanted).values()).backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in SMALL.parameters())
