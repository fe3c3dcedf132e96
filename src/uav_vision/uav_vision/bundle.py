"""Model bundles: a folder of ONNX graphs and a manifest. docs/formats.md describes the format."""

import contextlib
import hashlib
import json
import lzma
import os
from pathlib import Path
from typing import Any, Dict, Mapping, NamedTuple, Sequence, Tuple

from uav_vision.errors import UavError
from uav_vision.heads import create_head
from uav_vision.letterbox import RESIZE_MODES, InputSpec
from uav_vision.model import ModelSpec, Thresholds

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 1 << 20
MAX_INPUT_SIDE = 8192
MAX_OUTPUT_SIDE = 1_000_000
MAX_UNPACKED_BYTES = 1 << 30

FLOAT = "float"
INT8_OPENVINO = "int8-openvino"
INT8_TENSORRT = "int8-tensorrt"
FP16 = "fp16"
FLOAT_INPUT = "float32-nchw"
BYTE_INPUT = "uint8-nhwc"


class Graph(NamedTuple):
    variant: str
    input: str
    file: str
    sha256: str


class Bundle(NamedTuple):
    folder: Path
    name: str
    licence: str
    model: ModelSpec
    graphs: Tuple[Graph, ...]
    manifest: Mapping[str, Any]  # whole, with the parts that only some tools read

    def graph(self, variants: Sequence[str], inputs: Sequence[str] = (FLOAT_INPUT,)) -> Graph:
        """The first of `variants` that is here with an input that the caller can feed."""
        for variant in variants:
            for graph in self.graphs:
                if graph.variant == variant and graph.input in inputs:
                    return graph
        raise UavError(f"{self.name} has no {' or '.join(variants)} graph: export it again")

    def read(self, graph: Graph) -> bytes:
        """A graph's ONNX, which a file named `.xz` holds compressed."""
        stored = self.verified(graph.file, graph.sha256).read_bytes()
        if not graph.file.endswith(".xz"):
            return stored
        unpacker = lzma.LZMADecompressor()
        with contextlib.suppress(lzma.LZMAError, MemoryError):
            unpacked = unpacker.decompress(stored, MAX_UNPACKED_BYTES)
            if unpacker.eof:
                return unpacked
        raise UavError(
            f"{self.folder / graph.file} is not xz data that unpacks within this machine's memory "
            f"and the limit of {MAX_UNPACKED_BYTES:,} bytes"
        )

    def verified(self, file: str, sha256: str) -> Path:
        """The path of one of the bundle's files, which must be as it was written."""
        path = self.folder / file
        if Path(file).name != file or not os.path.isfile(path):
            raise UavError(f"the bundle {self.folder} lacks its file {file}")
        if checksum(path) != sha256:
            raise UavError(f"{path} is damaged or was replaced: copy the bundle again")
        return path


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def load_bundle(folder: Path) -> Bundle:
    path = folder / MANIFEST
    if not path.is_file():
        raise UavError(f"{folder} is not a model bundle: it has no {MANIFEST}")
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise UavError(f"{path} is over the limit of {MAX_MANIFEST_BYTES:,} bytes")
    try:
        return _parse(folder, json.loads(path.read_bytes()))
    except KeyError as error:
        raise UavError(f"{path} lacks {error}") from error
    except (
        UavError,
        ArithmeticError,
        AttributeError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise UavError(f"{path}: {error}") from error


def write_manifest(
    folder: Path, name: str, licence: str, model: ModelSpec, graphs: Sequence[Graph], **more: Any
) -> None:
    thresholds = model.thresholds._asdict()
    del thresholds["classes"]
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": name,
        "licence": licence,
        "labels": model.labels,
        "input": model.input._asdict(),
        "head": model.head,
        "thresholds": thresholds,
        "graphs": [graph._asdict() for graph in graphs],
        **more,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")


def _parse(folder: Path, manifest: Dict[str, Any]) -> Bundle:
    version = _field(manifest, "format_version", int)
    if not 1 <= version <= FORMAT_VERSION:
        raise UavError(f"format version {version} is unknown: upgrade uav_perception to read it")
    labels = tuple(_field(manifest, "labels", list))
    if not all(isinstance(x, str) and x for x in labels) or not 0 < len(set(labels)) == len(labels):
        raise UavError("labels must be a list of different names")
    limits = manifest["thresholds"]
    thresholds = Thresholds(
        float(limits["confidence"]),
        float(limits["nms_overlap"]),
        _field(limits, "max_detections", int),
    )
    model = ModelSpec(
        labels, _input(manifest["input"]), manifest["head"], thresholds.checked(labels)
    )
    _check_head(model)
    cost = manifest.get("cost", {})
    if cost != {} and not all(0 <= cost[key] < 1e15 for key in ("parameters", "gflops")):
        raise UavError("the cost's parameters and gflops must be numbers from 0")
    graphs = tuple(
        Graph(*(_field(entry, key, str) for key in Graph._fields)) for entry in manifest["graphs"]
    )
    name, licence = _field(manifest, "name", str), _field(manifest, "licence", str)
    return Bundle(folder, name, licence, model, graphs, manifest)


def _check_head(model: ModelSpec) -> None:
    head = create_head(model.head, len(model.labels))
    try:
        json.dumps(model.head, allow_nan=False)
        sides = [side for shape in head.output_shapes(model.input[:2]) for side in shape]
    except (ValueError, ZeroDivisionError):
        sides = []
    if not sides or not all(0 < side <= MAX_OUTPUT_SIDE for side in sides):
        raise UavError(
            f"the head's settings must be finite, and give outputs of 1 to {MAX_OUTPUT_SIDE:,} "
            "channels, rows and columns"
        )


def _input(entry: Mapping[str, Any]) -> InputSpec:
    width, height, multiple = (_field(entry, key, int) for key in ("width", "height", "multiple"))
    if not all(
        0 < multiple <= side <= MAX_INPUT_SIDE and side % multiple == 0 for side in (width, height)
    ):
        raise UavError(f"the input's sides must be multiples of `multiple`, up to {MAX_INPUT_SIDE}")
    if entry["resize"] not in RESIZE_MODES:
        raise UavError(f"resize must be one of {', '.join(RESIZE_MODES)}")
    return InputSpec(width, height, multiple, entry["resize"])


def _field(entry: Mapping[str, Any], key: str, kind: type) -> Any:
    if not isinstance(entry[key], kind):
        raise UavError(f"{key} must be of type {kind.__name__}, not {entry[key]!r}")
    return entry[key]
