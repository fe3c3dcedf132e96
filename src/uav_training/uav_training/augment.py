"""Training images: mosaics of scaled crops, flipped, turned and recoloured."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch

from uav_data.dataset import Sample
from uav_data.pixels import load_pixels
from uav_training.batch import IGNORE_STRIDE, Batch
from uav_training.recipe import Recipe
from uav_vision.detections import Detections
from uav_vision.errors import UavError
from uav_vision.letterbox import PADDING_GREY, InputSpec
from uav_vision.truth import GroundTruth

# An object that is cut or shrunk below these is ignored: it is no example, but no background.
_MIN_VISIBLE = 0.4
_MIN_SIDE = 2.0
_AIMED_SHARE = 0.8  # of crops are placed on an object, the rest anywhere


def truth_of(sample: Sample) -> GroundTruth:
    assert sample.truth is not None, "unlabelled samples are left out before training"
    return sample.truth


def input_scale(sample: Sample, spec: InputSpec) -> np.ndarray:
    """Input pixels for each source pixel, across and down."""
    size = (sample.width, sample.height)
    return np.divide(spec.fit(size).content, size)


def required_objects(sample: Sample) -> Detections:
    objects = truth_of(sample).objects
    return objects[(objects.scores > 0) & (objects.sizes > 0).all(axis=1)]


class Batches(torch.utils.data.Dataset[Batch]):
    """Batch number `step` depends only on the seed, rank and step, so a run resumes exactly."""

    def __init__(
        self, samples: Sequence[Sample], spec: InputSpec, recipe: Recipe, size: int, rank: int = 0
    ) -> None:
        self._samples, self._spec, self._recipe = samples, spec, recipe
        self._size, self._rank = size, rank
        self.canvas = (recipe.crop, recipe.crop) if recipe.crop else (spec.width, spec.height)
        self._objects = [required_objects(sample) for sample in samples]
        counts = np.bincount(np.concatenate([objects.classes for objects in self._objects]))
        if not counts.any():
            raise UavError("the training images hold no labelled object")
        self._class_weights = (np.maximum(counts, 1) / counts.max()) ** -recipe.balance
        weights = [self._class_weights[objects.classes].sum() for objects in self._objects]
        self._image_odds = np.cumsum(np.maximum(weights, 1) ** recipe.balance)
        areas = [s.width * s.height * self._stored_scale(s) ** 2 for s in samples]
        cached = int(np.searchsorted(np.cumsum(areas) * 3, recipe.cache_gb * 2**30))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            self._cache = list(pool.map(self._load, samples[:cached]))

    def __getitem__(self, step: int) -> Batch:
        random = np.random.default_rng([self._recipe.seed, self._rank, step])
        width, height = self.canvas
        images = np.empty((self._size, height, width, 3), np.uint8)
        ignored = np.zeros((self._size, height // IGNORE_STRIDE, width // IGNORE_STRIDE), bool)
        boxes, classes, owners = [], [], []
        for index, (image, mask) in enumerate(zip(images, ignored, strict=True)):
            for window in self._windows(random):
                objects, regions = self._paint(image, window, random)
                for left, top, right, bottom in np.rint(regions / IGNORE_STRIDE).astype(int):
                    mask[top:bottom, left:right] = True
                boxes.append(objects.boxes.astype(np.float32))
                classes.append(objects.classes)
                owners.append(np.full(len(objects), index))
        labels = (np.concatenate(part) for part in (boxes, classes, owners))
        return Batch(*map(torch.from_numpy, (images, *labels, ignored)))

    def _stored_scale(self, sample: Sample) -> float:
        """No more pixels are kept than the largest augmentation shows."""
        return float(min(1, input_scale(sample, self._spec).max() * self._recipe.scale[1]))

    def _load(self, sample: Sample) -> np.ndarray:
        scale = self._stored_scale(sample)
        size = (max(1, round(sample.width * scale)), max(1, round(sample.height * scale)))
        return cv2.resize(load_pixels(sample), size)

    def _windows(self, random: np.random.Generator) -> list[tuple[int, int, int, int]]:
        width, height = self.canvas
        if random.random() >= self._recipe.mosaic:
            return [(0, 0, width, height)]
        x, y = (random.uniform(0.2, 0.8, 2) * self.canvas).astype(int).tolist()
        return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]

    def _paint(
        self, image: np.ndarray, window: tuple[int, int, int, int], random: np.random.Generator
    ) -> tuple[Detections, np.ndarray]:
        """Fill a window from one sample. Returns its objects and ignored regions on the canvas."""
        index = _draw(self._image_odds, random)
        sample = self._samples[index]
        corner, extent = np.array(window[:2]), np.subtract(window[2:], window[:2])
        scale, shift = self._placement(index, extent, random)

        pixels = self._cache[index] if index < len(self._cache) else self._load(sample)
        zoom = scale * (sample.width, sample.height) / pixels.shape[1::-1]
        # warpAffine puts whole coordinates on pixel centres; boxes put them on pixel edges.
        turn = self._turn(random)
        centre = extent / 2
        offset = turn @ (shift + zoom / 2 - centre) + centre - 0.5
        matrix = np.column_stack([turn * zoom, offset])
        piece = cv2.warpAffine(pixels, matrix, extent.tolist(), borderValue=(PADDING_GREY,) * 3)
        image[window[1] : window[3], window[0] : window[2]] = self._recolour(piece, random)

        def placed(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            middles = ((boxes[:, :2] + boxes[:, 2:]) / 2 * scale + shift - centre) @ turn.T + centre
            # Around the box's turned ellipse: around its turned corners would be too loose.
            sizes = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) * scale) ** 2 @ turn.T**2)
            corners = np.stack([middles - sizes / 2, middles + sizes / 2], axis=1)
            return (np.clip(corners, 0, extent) + corner).reshape(-1, 4), sizes.prod(axis=1)

        truth = truth_of(sample)
        boxes, areas = placed(truth.objects.boxes)
        objects = truth.objects.with_boxes(boxes)
        sizes = objects.sizes
        usable = (sizes.prod(axis=1) >= _MIN_VISIBLE * areas) & (sizes >= _MIN_SIDE).all(axis=1)
        usable &= objects.scores > 0
        in_view = (sizes > 0).all(axis=1)
        return objects[usable], np.vstack([boxes[in_view & ~usable], placed(truth.ignored)[0]])

    def _placement(
        self, index: int, extent: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scale and shift from source pixels to a window's."""
        recipe, sample, objects = self._recipe, self._samples[index], self._objects[index]
        scale = input_scale(sample, self._spec) * np.exp(random.uniform(*np.log(recipe.scale)))
        scale *= random.uniform(1 - recipe.jitter, 1 + recipe.jitter, 2)
        slack = extent - scale * (sample.width, sample.height)
        shift = slack * random.random(2)
        if len(objects) and random.random() < _AIMED_SHARE:
            aim = objects.centres[_draw(np.cumsum(self._class_weights[objects.classes]), random)]
            shift = extent * random.uniform(0.1, 0.9, 2) - aim * scale
            shift = np.clip(shift, np.minimum(slack, 0), np.maximum(slack, 0))
        if random.random() < recipe.flip:
            scale[0], shift[0] = -scale[0], extent[0] - shift[0]
        return scale, shift

    def _turn(self, random: np.random.Generator) -> np.ndarray:
        """A rotation's matrix. Small angles are the likeliest."""
        angle = np.radians(self._recipe.rotation) * random.triangular(-1, 0, 1)
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    def _recolour(self, piece: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Turn hue, and scale saturation, exposure and contrast, in one product for each pixel."""
        recipe = self._recipe
        angle, saturation, exposure, contrast = random.uniform(-1, 1, 4)
        turn = cv2.Rodrigues(np.full(3, angle * recipe.hue * 2 * np.pi / 3**0.5))[0]
        grey = np.full((3, 3), 1 / 3)
        colour = grey + (turn - grey) * recipe.saturation**saturation
        spread = recipe.contrast**contrast
        colour *= spread * recipe.exposure**exposure
        return cv2.transform(piece, np.column_stack([colour, [PADDING_GREY * (1 - spread)] * 3]))


def _draw(cumulative_odds: np.ndarray, random: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative_odds, random.random() * cumulative_odds[-1]))
