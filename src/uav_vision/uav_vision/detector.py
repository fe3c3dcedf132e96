"""A frame in, boxes out: the path that the node, the commands and training all share."""

import contextlib
import math
import threading
import time
from functools import lru_cache
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from uav_vision import frames, seams
from uav_vision.detections import Detections
from uav_vision.errors import UavError
from uav_vision.frames import Frame, Size
from uav_vision.heads import create_head
from uav_vision.letterbox import Letterbox
from uav_vision.model import MAX_DETECTIONS_LIMIT, ModelSpec, Thresholds
from uav_vision.pipeline import map_ahead
from uav_vision.runtimes.base import BATCH, KEPT_SHAPES, Request, Runtime
from uav_vision.tiling import UNTILED, Tiling

# These bound the time and memory of suppression and of merging, whatever the threshold.
MAX_CANDIDATES = MAX_DETECTIONS_LIMIT
MAX_TILE_BOXES = 2 * MAX_DETECTIONS_LIMIT


class Result(NamedTuple):
    detections: Detections
    capped: bool  # weaker boxes were left out to stay within the limits
    seconds: Dict[str, float]  # by stage; for a tiled frame, the sum over its passes


class _View(NamedTuple):
    """The whole frame, or a tile of it."""

    frame: Frame
    letterbox: Letterbox


class Detector:
    """Several threads may call `detect` at once; each borrows a request of its own.

    The tiles of all frames share `requests` of them, so that one frame alone fills the device.
    """

    def __init__(
        self, model: ModelSpec, runtime: Runtime, tiling: Tiling = UNTILED, requests: int = 1
    ) -> None:
        self.model = model
        self.runtime = runtime
        self.tiling = tiling.checked()
        self._requests = requests
        self._turns = threading.Semaphore(requests)
        self._head = create_head(model.head, len(model.labels))
        self._lock = threading.Lock()
        self._idle: Callable[[Size, int], List[Request]] = lru_cache(KEPT_SHAPES)(lambda *_: [])
        self.expect_backlog(False)

    def expect_backlog(self, waiting: bool) -> None:
        """Tell whether frames are waiting their turn. A frame's tiles always are."""
        self.runtime.backlog = waiting or self.tiling.tile

    def decode(self, data: Any) -> Frame:
        """Decode a compressed image at the smallest size that loses this model nothing."""
        return frames.decode(data, self._needed)

    def warm_up(self) -> None:
        """Compile and check the network at its nominal size, before a frame waits for that."""
        spec = self.model.input
        canvas = self.runtime.fit(spec, (spec.width, spec.height)).canvas
        for count in (1, BATCH) if self.tiling.tile and self.runtime.batches(canvas) else (1,):
            idle = self._idle(canvas, count)
            idle.extend(self._new_request(canvas, count) for _ in range(self._requests))
        for waiting in (True, False):
            self.expect_backlog(waiting)
            self._idle(canvas, 1)[0].run()

    def detect(self, frame: Frame, thresholds: Optional[Thresholds] = None) -> Result:
        thresholds = thresholds or self.model.thresholds
        whole = _View(frame, self.runtime.fit(self.model.input, frame.size))
        windows = self.tiling.windows(frame.size, whole.letterbox.canvas, frame.reduction)
        if len(windows):
            return self._detect_tiled(whole, windows, thresholds)
        return self._detect_views([whole], thresholds)[0]

    def _needed(self, source: Size) -> Size:
        if self.tiling.tile:
            canvas = self.runtime.fit(self.model.input, source).canvas
            if len(self.tiling.windows(source, canvas)):
                scale = self.tiling.scale(canvas)
                return math.floor(source[0] / scale), math.floor(source[1] / scale)
        return self.model.input.fit(source).content

    def _detect_tiled(self, whole: _View, windows: np.ndarray, thresholds: Thresholds) -> Result:
        frame, canvas = whole.frame, whole.letterbox.canvas
        spec = self.model.input.fixed(canvas)
        crops = (frame.pixels[top:bottom, left:right] for left, top, right, bottom in windows)
        tiles = (frames.frame_of(crop, frame.to_bgr) for crop in crops)
        views = [whole, *(_View(tile, spec.fit(tile.size)) for tile in tiles)]
        # What is left over runs singly, which costs less than filling a batch.
        batched = len(views) // BATCH * BATCH if self.runtime.batches(canvas) else 0
        groups = [views[start : start + BATCH] for start in range(0, batched, BATCH)]
        groups += [[view] for view in views[batched:]]

        def in_turn(group: List[_View]) -> List[Result]:
            with self._turns:
                return self._detect_views(group, thresholds)

        results = [x for group in map_ahead(in_turn, groups, self._requests) for x in group]
        started = time.perf_counter()
        in_frame, *in_tiles = (result.detections for result in results)
        strongest, crowded = _strongest(in_tiles)
        placed = [
            found.with_boxes((found.boxes + corner) * frame.reduction)
            for found, corner in zip(strongest, np.tile(windows[:, :2], 2))
        ]
        found = seams.merge(in_frame, placed, windows * frame.reduction, self.tiling.tile_overlap)
        # The last pixels of a reduced JPEG reach a little beyond the source.
        found = found.with_boxes(np.minimum(found.boxes, frame.size * 2))
        seconds = {name: sum(x.seconds[name] for x in results) for name in results[0].seconds}
        seconds["boxes"] += time.perf_counter() - started
        return _limited(found, thresholds, crowded or any(x.capped for x in results), seconds)

    def _detect_views(self, views: Sequence[_View], thresholds: Thresholds) -> List[Result]:
        """One view, or a full batch, in one inference."""
        count = len(views)
        with self._borrowed(views[0].letterbox.canvas, count) as request:
            started = time.perf_counter()
            for view, canvas in zip(views, request.canvas if count > 1 else [request.canvas]):
                view.letterbox.draw(view.frame, canvas)
            drawn = time.perf_counter()
            outputs = _run(request, count)
            inferred = time.perf_counter()
            found = [self._boxes(view, maps, thresholds) for view, maps in zip(views, outputs)]
        seconds = {
            "resize": (drawn - started) / count,
            "network": (inferred - drawn) / count,
            "boxes": (time.perf_counter() - inferred) / count,
        }
        return [_limited(boxes, thresholds, capped, seconds) for boxes, capped in found]

    def _boxes(
        self, view: _View, outputs: Sequence[np.ndarray], thresholds: Thresholds
    ) -> Tuple[Detections, bool]:
        found = self._head.candidates(outputs, thresholds.confidence)
        if thresholds.classes:
            wanted = np.array([label in thresholds.classes for label in self.model.labels])
            found = found[wanted[found.classes]]
        found = found[np.isfinite(found.boxes).all(axis=1)]
        capped = len(found) > MAX_CANDIDATES
        found = self._head.suppress(
            found.best(MAX_CANDIDATES) if capped else found, thresholds.nms_overlap
        )
        return found.with_boxes(view.letterbox.to_source(found.boxes, view.frame.reduction)), capped

    @contextlib.contextmanager
    def _borrowed(self, canvas: Size, count: int) -> Iterator[Request]:
        """A request that raised is not used again."""
        with self._lock:
            idle = self._idle(canvas, count)
            request = idle.pop() if idle else self._new_request(canvas, count)
        yield request
        idle.append(request)

    def _new_request(self, canvas: Size, count: int) -> Request:
        request = self.runtime.batch_request(canvas) if count > 1 else self.runtime.request(canvas)
        request.canvas[:] = 0
        shapes = [output.shape for output in _run(request, count)[0]]
        expected = self._head.output_shapes(canvas)
        if shapes != expected:
            raise UavError(
                f"the network gives outputs of {shapes}, but a {self.model.head['type']} head "
                f"with {len(self.model.labels)} labels needs {expected}"
            )
        return request


def _run(request: Request, count: int) -> List[Sequence[np.ndarray]]:
    """The outputs of each image."""
    return list(zip(*request.run())) if count > 1 else [request.run()]


def _strongest(tiles: List[Detections]) -> Tuple[List[Detections], bool]:
    """At most `MAX_TILE_BOXES` in all, and whether there were more."""
    scores = np.concatenate([tile.scores for tile in tiles])
    if len(scores) <= MAX_TILE_BOXES:
        return tiles, False
    kept = np.zeros(len(scores), bool)
    kept[np.argpartition(-scores, MAX_TILE_BOXES)[:MAX_TILE_BOXES]] = True
    masks = np.split(kept, np.cumsum([len(tile) for tile in tiles]))
    return [tile[mask] for tile, mask in zip(tiles, masks)], True


def _limited(
    found: Detections, thresholds: Thresholds, capped: bool, seconds: Dict[str, float]
) -> Result:
    # Clipping empties a box that lay in the padding, and soft suppression lowers scores.
    found = found[(found.sizes > 0).all(axis=1) & (found.scores >= thresholds.confidence)]
    limit = thresholds.max_detections
    return Result(found[:limit], capped or len(found) > limit, seconds)
