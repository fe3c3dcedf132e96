"""A run's best weights as a model bundle."""

import logging
import lzma
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from uav_data.dataset import Sample
from uav_data.pixels import load_pixels
from uav_evaluation.metrics import best_confidence, score
from uav_training import cost
from uav_training.checkpoint import load_checkpoint
from uav_training.data import load_data
from uav_training.export import check_parity, export_onnx
from uav_training.networks import TEACHER
from uav_training.quantize import quantize_for_openvino, quantize_for_tensorrt
from uav_training.validation import detect_samples
from uav_training.variants import convert_to_fp16, with_byte_input
from uav_training.weights import save_weights
from uav_vision.bundle import (
    BYTE_INPUT,
    FLOAT,
    FLOAT_INPUT,
    FP16,
    INT8_OPENVINO,
    INT8_TENSORRT,
    Graph,
    checksum,
    write_manifest,
)
from uav_vision.detector import Detector
from uav_vision.errors import UavError
from uav_vision.files import staged
from uav_vision.frames import Frame, frame_of
from uav_vision.memory import keep_freed_memory
from uav_vision.reference import add_reference
from uav_vision.runtimes.base import Runtime
from uav_vision.runtimes.onnxruntime import OnnxRuntime
from uav_vision.runtimes.openvino import OpenVinoRuntime

_PARITY_IMAGES = 3
_CALIBRATION_IMAGES = 48
_SCORED_IMAGES = 200
_QUICKLY_PACKED_BYTES = 16 << 20  # the tighter packing takes minutes on a large network
_FOR_TENSORRT = (FP16, INT8_TENSORRT)
_QUANTIZERS = {INT8_OPENVINO: quantize_for_openvino, INT8_TENSORRT: quantize_for_tensorrt}

log = logging.getLogger(__name__)


def export_bundle(run: Path, folder: Path, dataset: Path | None = None, int8: bool = True) -> None:
    """Images come from the run's dataset, or from `dataset` if that has moved."""
    keep_freed_memory()
    state = load_checkpoint(run)
    if state.recipe.network == TEACHER:
        raise UavError(f"{run} is a teacher, which no board runs: give it to `uav train --teacher`")
    network = state.best_network(run)
    dataset = dataset or Path(state.data["path"])
    if not dataset.exists():
        raise UavError(f"the run's dataset is no longer at {dataset}: name it with --data")
    data = load_data(dataset, state.recipe)
    if data.labels != tuple(state.labels):
        raise UavError(f"{dataset} has the classes {data.labels}, but the run has {state.labels}")
    model = state.model_spec(network)

    def frames(count: int) -> Iterator[Frame]:
        return (frame_of(load_pixels(sample)) for sample in _spread(data.training, count))

    with staged(folder) as draft:
        draft.mkdir()
        paths = {FLOAT: draft / f"{FLOAT}.onnx"}
        export_onnx(network, model.input, paths[FLOAT])
        error = check_parity(network, model.input, paths[FLOAT], frames(_PARITY_IMAGES))
        log.info("the graph matches torch to %.1e of its outputs' range", error)
        paths[FP16] = draft / f"{FP16}.onnx"
        convert_to_fp16(paths[FLOAT], paths[FP16])
        for variant, quantize in _QUANTIZERS.items() if int8 else ():
            paths[variant] = draft / f"{variant}.onnx"
            quantize(paths[FLOAT], paths[variant], model.input, frames(_CALIBRATION_IMAGES))

        scores, held_out = {}, _spread(data.validation, _SCORED_IMAGES)
        for variant, path in paths.items():
            scored = detect_samples(Detector(model, _scoring_runtime(variant, path)), held_out)
            result = score(scored, model.labels)
            scores[variant] = {"ap50": round(result.ap50, 4), "ap": round(result.ap, 4)}
            log.info("%s: AP50 %.3f on %d validation images", variant, result.ap50, len(scored))
            if variant == FLOAT:
                confidence = best_confidence(scored)
        for variant in [name for name in paths if _is_degraded(scores[name], scores[FLOAT])]:
            log.warning("%s loses too much accuracy, and is left out of the bundle", variant)
            paths.pop(variant).unlink()

        parameters, gflops = cost.count(network, state.recipe.size)
        write_manifest(
            draft,
            folder.resolve().name,
            state.licence() or "that of its training data",
            model._replace(thresholds=model.thresholds._replace(confidence=confidence)),
            [_stored(variant, path) for variant, path in paths.items()],
            weights={
                **save_weights(network, draft),
                "network": state.recipe.network,
                "options": state.options,
            },
            cost={"parameters": parameters, "gflops": round(gflops, 2)},
            provenance={
                "data": {key: value for key, value in state.data.items() if key != "path"},
                "started_from": state.started_from,
                "taught_by": state.taught_by,
                "recipe": state.recipe.model_dump(),
                "steps": state.step,
                "minutes": round(state.seconds / 60, 1),
                "validation": scores,
            },
        )
        add_reference(draft)


def _scoring_runtime(variant: str, path: Path) -> Runtime:
    if variant in _FOR_TENSORRT:  # OpenVINO 2026 gets the signed INT8 graph wrong
        return OnnxRuntime(with_byte_input(path))
    return OpenVinoRuntime(path, precision="fp32" if variant == FLOAT else "int8")


def _stored(variant: str, path: Path) -> Graph:
    """TensorRT's variants take the canvas's bytes, and it reads them from memory."""
    if variant not in _FOR_TENSORRT:
        return Graph(variant, FLOAT_INPUT, path.name, checksum(path))
    packed = path.with_name(f"{path.name}.xz")
    graph = with_byte_input(path)
    packed.write_bytes(lzma.compress(graph, preset=0 if len(graph) > _QUICKLY_PACKED_BYTES else 6))
    path.unlink()
    return Graph(variant, BYTE_INPUT, packed.name, checksum(packed))


def _is_degraded(scores: Mapping[str, float], reference: Mapping[str, float]) -> bool:
    """By more than the noise of a small validation set."""
    return reference["ap50"] - scores["ap50"] > max(0.02, 0.05 * reference["ap50"])


def _spread(samples: Sequence[Sample], count: int) -> list[Sample]:
    indices = np.linspace(0, len(samples) - 1, min(count, len(samples))).astype(int)
    return [samples[index] for index in indices]
