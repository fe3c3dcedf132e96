import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from uav_vision.detections import Detections
from uav_vision.nms import suppress, vote


def overlap(a, b, beta):
    common = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    iou = common / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - common)
    if beta is None:
        return iou
    distance = ((a[0] + a[2] - b[0] - b[2]) / 2) ** 2 + ((a[1] + a[3] - b[1] - b[3]) / 2) ** 2
    width, height = max(a[2], b[2]) - min(a[0], b[0]), max(a[3], b[3]) - min(a[1], b[1])
    return iou - (distance / (width**2 + height**2)) ** beta


def one_by_one(found, threshold, beta):
    kept = []
    for i in np.argsort(-found.scores, kind="stable"):
        rivals = [k for k in kept if found.classes[k] == found.classes[i]]
        if all(overlap(found.boxes[k], found.boxes[i], beta) <= threshold for k in rivals):
            kept.append(i)
    return found.boxes[kept]


def crowd(seed, count):
    random = np.random.RandomState(seed)
    corners = random.uniform(-20, 40, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(5, 40, (count, 2))])
    return Detections(boxes, random.rand(count).round(1), random.randint(0, 3, count))


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(0, 80),
    threshold=st.sampled_from([0, 0.2, 0.45, 0.8, 1]),
    beta=st.sampled_from([None, 0.6, 1]),
)
def test_equals_the_textbook_loop(seed, count, threshold, beta):
    found = crowd(seed, count)
    assert np.array_equal(
        suppress(found, threshold, beta).boxes, one_by_one(found, threshold, beta)
    )


@given(seed=st.integers(0, 10**6), count=st.integers(0, 60), threshold=st.sampled_from([0.2, 0.5]))
def test_voting_moves_each_kept_box_to_the_mean_of_its_group(seed, count, threshold):
    found = crowd(seed, count).best()
    kept, voted = suppress(found, threshold), vote(found, threshold)
    assert np.array_equal(voted.scores, kept.scores)
    assert np.array_equal(voted.classes, kept.classes)
    for before, after, label in zip(kept.boxes, voted.boxes, kept.classes):
        near = np.array([overlap(before, box, None) > threshold for box in found.boxes])
        near[: found.boxes.tolist().index(before.tolist())] = False
        group = found[near & (found.classes == label)]
        mean = np.average(group.boxes, 0, group.scores) if group.scores.any() else before
        assert np.allclose(after, mean)


def test_diou_keeps_a_neighbour_that_plain_iou_drops():
    pair = Detections([[0, 0, 10, 10], [3.5, 0, 13.5, 10]], [0.9, 0.8], [0, 0])
    assert (len(suppress(pair, 0.45)), len(suppress(pair, 0.45, 0.6))) == (1, 2)
