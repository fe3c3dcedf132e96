import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from uav_vision.detections import Detections
from uav_vision.detector import Detector
from uav_vision.errors import UavError
from uav_vision.frames import frame_of
from uav_vision.letterbox import InputSpec
from uav_vision.model import ModelSpec, Thresholds
from uav_vision.runtimes.base import BATCH, Request, Runtime
from uav_vision.seams import merge
from uav_vision.tiling import Tiling

CANVAS = (192, 128)
OVERLAPS = st.floats(0.05, 0.5)
ROWS = 256


@given(st.integers(1, 2000), st.integers(1, 2000), st.sampled_from([0, 201, 777]), OVERLAPS)
def test_equal_tiles_cover_the_image_with_the_overlap_and_none_to_spare(width, height, size, share):
    windows = Tiling(True, size, share).windows((width, height), CANVAS)
    tile = np.ceil(np.multiply(CANVAS, size or 192) / 192)
    assert (len(windows) == 0) == ((width, height) <= tile).all()
    assume(len(windows))
    sides = np.minimum(tile, (width, height))
    assert (windows[:, 2:] - windows[:, :2] == sides).all()
    starts = [np.unique(windows[:, axis]) for axis in (0, 1)]
    assert len(windows) == len(starts[0]) * len(starts[1])
    for start, side, length in zip(starts, sides, (width, height)):
        step = max(side - np.ceil(side * share), 1)
        assert (start[0], start[-1] + side) == (0, length)
        assert (np.diff(start) <= step).all()
        assert side + (len(start) - 2) * step < length


@pytest.mark.parametrize(
    ("tiling", "cause"),
    [
        (Tiling(True, 63), "tile_size must be"),
        (Tiling(True, 0, float("nan")), "tile_overlap must be"),
        (Tiling(False, 640), "turn on `tile`"),
    ],
)
def test_wrong_settings_are_named(tiling, cause):
    with pytest.raises(UavError, match=cause):
        tiling.checked()


def boxes_of(*boxes, score=0.9):
    return Detections(boxes, np.full(len(boxes), score), np.zeros(len(boxes)))


def ideal_tiles(truth, windows):
    """What each tile shows of each object."""
    parts = (truth.with_boxes(truth.boxes.clip(w[[0, 1, 0, 1]], w[[2, 3, 2, 3]])) for w in windows)
    return [part[(part.sizes > 0).all(axis=1)] for part in parts]


def rows(found):
    return sorted(np.column_stack([found.boxes, found.classes]).tolist())


@given(st.integers(193, 700), st.integers(60, 700), OVERLAPS, st.booleans(), st.integers(0, 9999))
def test_an_ideal_detector_gives_each_object_once(width, height, share, in_frame, seed):
    """Each class packs the image with boxes that touch, from one pixel to several tiles wide."""
    random, parts = np.random.default_rng(seed), []
    for label, count in enumerate([0, 1, 3, 25]):
        xs, ys = (np.unique([0, n, *random.integers(0, n, count)]) for n in (width, height))
        boxes = [(a, c, b, d) for a, b in zip(xs, xs[1:]) for c, d in zip(ys, ys[1:])]
        parts.append(Detections(boxes, random.random(len(boxes)), np.full(len(boxes), label)))
    truth = Detections.joined(parts)
    windows = Tiling(True, 0, share).windows((width, height), CANVAS)
    found = merge(truth if in_frame else truth[:0], ideal_tiles(truth, windows), windows, share)
    assert rows(found) == rows(truth)
    assert (np.diff(found.scores) <= 0).all()


PAIR = np.array([[0, 0, 200, 200], [160, 0, 360, 200]])
NOTHING = Detections.empty()


@pytest.mark.parametrize(
    "boxes",
    [
        [(170, 50, 190, 90), (173, 50, 193, 90)],  # a crowd that the head told apart
        [(100, 50, 260, 90), (120, 58, 300, 98)],  # two buses, alike in the overlap
        [(100, 50, 195, 90), (165, 50, 300, 90)],  # each is cut where the other is whole
    ],
)
def test_overlapping_neighbours_on_a_seam_stay_apart(boxes):
    truth = boxes_of(*boxes)
    assert rows(merge(NOTHING, ideal_tiles(truth, PAIR), PAIR, 0.2)) == rows(truth)


def test_a_fragment_alone_is_dropped():
    assert not len(merge(NOTHING, [boxes_of((150, 50, 199, 90)), NOTHING], PAIR, 0.2))


def test_fragments_yield_their_box_and_lend_their_score_to_the_whole_frame():
    frame = boxes_of((98, 48, 262, 92), score=0.3)
    found = merge(frame, ideal_tiles(boxes_of((100, 50, 260, 90)), PAIR), PAIR, 0.2)
    assert (rows(found), found.scores.tolist()) == (rows(frame), [0.9])


def test_the_whole_frame_adds_no_small_objects():
    truth, blurred = boxes_of((20, 20, 28, 28)), boxes_of((23, 22, 34, 33))
    assert rows(merge(blurred, ideal_tiles(truth, PAIR), PAIR, 0.2)) == rows(truth)


class Blobs(Runtime):
    """A network that boxes each patch of red."""

    description = "blobs"

    def __init__(self, batched=False):
        self.batched, self.runs = batched, []

    def batches(self, canvas):
        return self.batched

    def request(self, canvas):
        return BlobRequest(self.runs, (*canvas[::-1], 3))

    def batch_request(self, canvas):
        return BlobRequest(self.runs, (BATCH, *canvas[::-1], 3))


class BlobRequest(Request):
    def __init__(self, runs, shape):
        self.runs, self.canvas = runs, np.empty(shape, np.uint8)

    def run(self):
        images = self.canvas.reshape(-1, *self.canvas.shape[-3:])
        self.runs += [len(images)] if images.any() else []
        tables = np.zeros((len(images), ROWS, 6))
        for image, table in zip(images, tables):
            red = (image[..., 2] > 150).astype(np.uint8)
            x, y, w, h, _ = cv2.connectedComponentsWithStats(red)[2][1:].T
            table[: len(x), :5] = np.stack([x, y, x + w, y + h, np.ones(len(x))], 1)
        return [tables.reshape(*self.canvas.shape[:-3], ROWS, 6)]


def blob_detector(tile_size=0, resize="aspect", batched=False):
    model = ModelSpec(("red",), InputSpec(*CANVAS, 32, resize), {"type": "boxes", "rows": ROWS})
    return Detector(model, Blobs(batched), Tiling(True, tile_size), requests=2)


def scene(width, height):
    """Small squares all over, and a bar that is longer than a tile."""
    boxes = [
        (x, y, x + 8, y + 8) for x in range(4, width - 8, 76) for y in range(60, height - 8, 68)
    ]
    boxes += [(8, 4, width - 20, 44), (width - 9, 0, width, 8)]
    image = np.full((height, width, 3), 20, np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = (120, 120, 255)
    return image, np.array(boxes)


def assert_found(result, boxes, pixels):
    distances = np.abs(result.detections.boxes[:, None] - boxes).max(axis=2)
    assert len(distances) == len(boxes)
    assert distances.min(axis=0).max() <= pixels


@pytest.mark.parametrize("size", [(601, 403), (333, 777), (901, 99)])
@pytest.mark.parametrize("resize", ["aspect", "centred", "stretch"])
@pytest.mark.parametrize("to_bgr", [None, cv2.COLOR_RGB2BGR, cv2.COLOR_GRAY2BGR])
def test_any_shape_and_colour_order_gives_source_boxes(size, resize, to_bgr):
    image, boxes = scene(*size)
    pixels = {None: image, cv2.COLOR_RGB2BGR: image[..., ::-1]}.get(to_bgr, image[..., 2])
    result = blob_detector(resize=resize).detect(frame_of(pixels.copy(), to_bgr))
    assert_found(result, boxes, 4)


def test_tiles_run_in_full_batches_and_the_rest_singly():
    image, boxes = scene(601, 403)
    detector = blob_detector(batched=True)
    assert_found(detector.detect(frame_of(image)), boxes, 4)
    assert sorted(detector.runtime.runs) == [1] + [BATCH] * 4


def test_an_image_that_fits_a_tile_takes_one_pass():
    detector = blob_detector(batched=True)
    detector.detect(frame_of(scene(*CANVAS)[0]))
    assert detector.runtime.runs == [1]


@pytest.mark.parametrize(("tile_size", "reduction"), [(0, 1), (384, 2), (900, 4)])
def test_a_jpeg_is_decoded_at_the_size_that_its_tiles_need(tile_size, reduction):
    image, boxes = scene(801, 533)
    detector = blob_detector(tile_size)
    frame = detector.decode(cv2.imencode(".jpg", image)[1].tobytes())
    assert frame.reduction == reduction
    if tile_size < 801:
        result = detector.detect(frame)
        assert_found(result, boxes, 5)
        assert result.detections.boxes.max() == 801


def test_too_many_tiles_are_refused_before_decoding(monkeypatch):
    jpeg = cv2.imencode(".jpg", np.zeros((1200, 1800), np.uint8))[1].tobytes()
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(UavError, match="over the limit of 1,000: raise tile_size"):
        blob_detector(64).decode(jpeg)


def test_both_limits_on_boxes_are_reported(monkeypatch):
    frame = frame_of(scene(601, 403)[0])
    limited = blob_detector().detect(frame, Thresholds(max_detections=20))
    assert (len(limited.detections), limited.capped) == (20, True)
    monkeypatch.setattr("uav_vision.detector.MAX_TILE_BOXES", 10)
    crowded = blob_detector().detect(frame)
    assert crowded.capped
    assert 0 < len(crowded.detections) <= 11
