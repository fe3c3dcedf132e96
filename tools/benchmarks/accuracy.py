"""Prints a model card's scores: each class, and each graph variant with a bootstrap interval."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from uav_data.dataset import Sample
from uav_data.pixels import load_pixels
from uav_data.readers import read_dataset
from uav_evaluation.matching import EXCUSED, Matcher, Sweep
from uav_evaluation.metrics import RECALLS, score
from uav_evaluation.scored_frame import ScoredFrame, outside_ignored
from uav_perception.catalogue import find_model
from uav_training.validation import detect_samples
from uav_transport.encodings import raw_frame
from uav_vision.bundle import BYTE_INPUT, FLOAT, INT8_OPENVINO, Bundle, Graph
from uav_vision.detector import Detector
from uav_vision.memory import keep_freed_memory
from uav_vision.model import SCORING_CONFIDENCE
from uav_vision.runtimes.onnxruntime import OnnxRuntime
from uav_vision.runtimes.openvino import OpenVinoRuntime

RESAMPLES = 1000
# A radiometric camera's scene: a few hundred counts, far up the 16-bit range, with sensor noise.
DEEP_FLOOR, DEEP_RANGE, DEEP_NOISE = 29_000, 400, 1.0


def interval(frames: Sequence[ScoredFrame], clips: Sequence[str]) -> np.ndarray:
    """The central 95% of AP50 when whole clips are drawn again, since a clip's frames are alike."""
    matcher = Matcher([outside_ignored(frame) for frame in frames])
    matches = matcher.match()
    names, clip_of = np.unique(clips, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(
        len(names), [1 / len(names)] * len(names), RESAMPLES
    )
    aps = []
    for label in np.unique(matcher.objects.classes):
        owners = clip_of[
            matcher.object_frames[matcher.required & (matcher.objects.classes == label)]
        ]
        counted = (matcher.found.classes == label) & (matches != EXCUSED)
        finders, hits = clip_of[matcher.found_frames[counted]], matches[counted] >= 0
        aps.append([weighted_ap(hits, draw[finders], draw[owners].sum()) for draw in draws])
    return np.percentile(np.nanmean(aps, axis=0), [2.5, 97.5])


def weighted_ap(hits: np.ndarray, weights: np.ndarray, objects: int) -> float:
    if not objects:
        return np.nan
    found = np.cumsum(hits * weights)
    precision = np.append(found / np.maximum(np.cumsum(weights), 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(found / objects, RECALLS)].mean())


def open_graph(bundle: Bundle, graph: Graph) -> Detector:
    if graph.input == BYTE_INPUT:
        return Detector(bundle.model, OnnxRuntime(bundle.read(graph)))
    precision = "fp32" if graph.variant == FLOAT else "int8"
    return Detector(bundle.model, OpenVinoRuntime(bundle.folder / graph.file, precision=precision))


def detect_deep(detector: Detector, samples: Sequence[Sample]) -> list[ScoredFrame]:
    thresholds = detector.model.thresholds._replace(confidence=SCORING_CONFIDENCE)
    random, frames = np.random.default_rng(0), []
    for sample in samples:
        grey = cv2.cvtColor(load_pixels(sample), cv2.COLOR_BGR2GRAY)
        counts = DEEP_FLOOR + grey * (DEEP_RANGE / 255) + random.normal(0, DEEP_NOISE, grey.shape)
        size = (sample.width, sample.height)
        frame = raw_frame(counts.round().astype("<u2").tobytes(), "mono16", size, 2 * sample.width)
        frames.append(
            ScoredFrame(size, sample.truth, detector.detect(frame, thresholds).detections)
        )
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("model")
    parser.add_argument("--split")
    parser.add_argument("--deep", action="store_true", help="also score it on narrow 16-bit frames")
    options = parser.parse_args()
    keep_freed_memory()
    bundle, data = find_model(options.model), read_dataset(options.dataset, options.split)
    if data.labels != bundle.model.labels:
        raise SystemExit(f"the dataset has {data.labels}, but the model {bundle.model.labels}")

    def report(name: str, frames: Sequence[ScoredFrame]) -> None:
        scores = score(frames, data.labels)
        low, high = interval(frames, [sample.clip for sample in data.samples])
        print(f"| {name} | {scores.ap50:.3f} | {low:.3f} to {high:.3f} | {scores.ap:.3f} |")

    print("| Variant | AP50 | 95% interval | AP |\n|---|--:|--:|--:|")
    runs = {x.variant: detect_samples(open_graph(bundle, x), data.samples) for x in bundle.graphs}
    for variant, frames in runs.items():
        report(variant, frames)
    on_cpu = bundle.graph([INT8_OPENVINO, FLOAT])
    if options.deep:
        report(f"{on_cpu.variant}, 16-bit", detect_deep(open_graph(bundle, on_cpu), data.samples))

    frames = runs[on_cpu.variant]
    print(f"\n| Class, {on_cpu.variant} | Objects | AP50 | AP |\n|---|--:|--:|--:|")
    for label, group in score(frames, data.labels).classes.items():
        print(f"| {label} | {group.objects:,} | {group.ap50:.3f} | {group.ap:.3f} |")
    sweep = Sweep(Matcher([outside_ignored(frame) for frame in frames]))
    point = sweep.at(bundle.model.thresholds.confidence)
    print(f"\nAt {point.confidence}: precision {point.precision:.2f}, recall {point.recall:.2f}")


if __name__ == "__main__":
    main()
