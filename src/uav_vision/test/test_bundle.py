import contextlib
import json
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_vision.bundle import MANIFEST, Graph, checksum, load_bundle
from uav_vision.errors import UavError

# As format 1 is stored. Every later release must read it.
VERSION_1 = {
    "format_version": 1,
    "name": "tiny",
    "licence": "CC0",
    "labels": ["car", "bus"],
    "input": {"width": 64, "height": 32, "multiple": 32, "resize": "aspect"},
    "head": {"type": "yolo", "strides": [8], "anchors": [[[1, 2]]], "scale_xy": 1, "diou_beta": 1},
    "thresholds": {"confidence": 0.3, "nms_overlap": 0.45, "max_detections": 9},
    "graphs": [
        {"variant": "from-the-future", "input": "float32-nchw", "file": "a.onnx", "sha256": ""},
        {"variant": "float", "input": "float32-nchw", "file": "float.onnx", "sha256": "0"},
    ],
    "a_later_addition": True,
}
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


def stored(folder, **changes):
    (folder / MANIFEST).write_text(json.dumps({**VERSION_1, **changes}))
    return folder


def test_format_1_opens_whole(tmp_path):
    bundle = load_bundle(stored(tmp_path))
    assert bundle.model.labels == ("car", "bus")
    assert bundle.model.input[:4] == (64, 32, 32, "aspect")
    assert bundle.model.thresholds == (0.3, 0.45, 9, ())
    assert bundle.graph(["int8-openvino", "float"]).file == "float.onnx"


def test_a_manifest_saved_on_windows_opens(tmp_path):
    text = json.dumps(VERSION_1, indent=1).replace("\n", "\r\n")
    (tmp_path / MANIFEST).write_bytes(text.encode("utf-8-sig"))
    assert load_bundle(tmp_path).name == "tiny"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "upgrade"),
        ({"labels": ["car", "car"]}, "different names"),
        ({"head": {"type": "detr"}}, "supports .*yolo"),
        ({"head": {"type": "yolo"}}, "incomplete"),
        ({"thresholds": {}}, "lacks 'confidence'"),
        ({"input": {**VERSION_1["input"], "width": 50}}, "multiples"),
        ({"input": {**VERSION_1["input"], "width": 2**40}}, "up to 8192"),
        ({"head": {"type": "points", "stride": 0}}, "give outputs"),
        ({"head": {"type": "boxes", "rows": 2**40}}, "give outputs"),
        ({"head": {**VERSION_1["head"], "scale_xy": float("nan")}}, "finite"),
        ({"cost": {"parameters": -1, "gflops": 1}}, "from 0"),
        ({"name": "x" * 2**20}, "over the limit"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, changes, message):
    with pytest.raises(UavError, match=message):
        load_bundle(stored(tmp_path, **changes))


@pytest.mark.parametrize(
    ("file", "message"), [("float.onnx", "damaged"), ("gone.onnx", "lacks"), ("../x", "lacks")]
)
def test_files_must_be_the_bundles_own(tmp_path, file, message):
    (tmp_path / "float.onnx").write_bytes(b"something else")
    with pytest.raises(UavError, match=message):
        load_bundle(stored(tmp_path)).verified(file, "0")


@pytest.mark.parametrize("stored_graph", [lzma.compress(bytes(2000)), b"not xz"])
def test_a_graph_must_unpack_within_the_limit(tmp_path, monkeypatch, stored_graph):
    monkeypatch.setattr("uav_vision.bundle.MAX_UNPACKED_BYTES", 1000)
    (tmp_path / "a.xz").write_bytes(stored_graph)
    graph = Graph("float", "float32-nchw", "a.xz", checksum(tmp_path / "a.xz"))
    with pytest.raises(UavError, match="limit of 1,000 bytes"):
        load_bundle(stored(tmp_path)).read(graph)


@settings(max_examples=400)
@given(key=st.sampled_from(sorted(VERSION_1)), index=st.integers(0, 5), value=ANY_JSON)
def test_any_edit_gives_a_bundle_or_our_error(tmp_path_factory, key, index, value):
    if isinstance(VERSION_1[key], dict) and index < len(VERSION_1[key]):
        value = {**VERSION_1[key], sorted(VERSION_1[key])[index]: value}
    with contextlib.suppress(UavError):
        assert load_bundle(stored(tmp_path_factory.mktemp("edit"), **{key: value})).model.labels
