"""Device profiles, `auto`, the commands that prove a board, and the Docker scripts."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from uav_perception import devices
from uav_perception.catalogue import MODELS
from uav_perception.cli import main
from uav_vision.bundle import load_bundle
from uav_vision.errors import UavError
from uav_vision.reference import add_reference
from uav_vision.runtimes import cuda, open_runtime
from uav_vision.runtimes.base import RuntimeSettings

DOCKER = Path(__file__).resolve().parent.parent / "docker"
PROFILE = "runtime: openvino\ntarget: CPU\nprecision: fp32\n"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = shutil.copytree(MODELS / "yolo-rtuav", tmp_path_factory.mktemp("models") / "small")
    edit_manifest(folder, lambda manifest: manifest["input"].update(width=320, height=192))
    add_reference(folder)
    return folder


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("working", "capability", "chosen"),
    [
        ({"tensorrt GPU", "onnxruntime CPU"}, (5, 3), "jetson_nano"),
        ({"tensorrt GPU"}, (7, 2), "jetson_xavier_nx"),
        ({"tensorrt GPU"}, (8, 7), "jetson_orin"),
        ({"tensorrt GPU", "openvino CPU"}, (8, 9), "cuda"),
        ({"onnxruntime GPU", "openvino CPU"}, (8, 9), "onnx_cuda"),
        ({"openvino MYRIAD", "openvino GPU", "openvino CPU"}, None, "ncs2"),
        ({"openvino CPU", "onnxruntime CPU"}, None, "cpu"),
        ({"onnxruntime CPU"}, None, "onnx_cpu"),
    ],
)
def test_auto_chooses_the_best_and_says_so(working, capability, chosen, monkeypatch, caplog):
    def check(settings):
        if f"{settings.runtime} {settings.target}" not in working:
            raise UavError("absent")

    monkeypatch.setattr(devices, "check_runtime", check)
    monkeypatch.setattr(cuda, "find_gpu", lambda: cuda.Gpu("", capability, 1))
    caplog.set_level("INFO", "uav_perception")
    assert devices.choose_device("auto").name == chosen
    assert f"chose {chosen}" in caplog.text


def test_a_profile_may_omit_optional_fields(tmp_path):
    (tmp_path / "mine.yaml").write_text(PROFILE.replace("\n", "\r\n"), "utf-8-sig")
    device = devices.choose_device(str(tmp_path / "mine.yaml"))
    assert device == ("mine", RuntimeSettings(precision="fp32"), "aerial")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least runtime"),
        (PROFILE + "request: 2", "unknown field 'request'"),
        (PROFILE + "dla: yes", "dla must be of type int"),
        (PROFILE + "dla: 0", "under tensorrt"),
        ("{runtime: tensorrt, target: GPU, precision: int8, dla: 0}", "needs the precision fp16"),
        (PROFILE.replace("CPU", "MYRIAD"), "OpenVINO 2022.3"),
    ],
)
def test_a_bad_profile_names_its_fault(text, cause, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UavError, match=cause):
        devices.choose_device(str(tmp_path / "mine.yaml"))


def test_a_graph_that_holds_pixel_coordinates_runs_in_32_bits(bundle):
    loaded = load_bundle(bundle)
    loaded = loaded._replace(model=loaded.model._replace(head={"type": "boxes", "rows": 10}))
    assert open_runtime(loaded, RuntimeSettings(precision="fp16")).description.endswith("fp32")
    with pytest.raises(UavError, match="needs 32-bit floats"):
        open_runtime(loaded, RuntimeSettings(target="MYRIAD"))


def test_a_request_reads_its_canvas_in_and_out_of_a_backlog(bundle):
    runtime = open_runtime(load_bundle(bundle), RuntimeSettings(precision="fp32"))
    request, alone = runtime.request((64, 64)), runtime.request((64, 64))
    for seed, backlog in enumerate((True, False, True)):
        request.canvas[:] = alone.canvas[:] = np.random.default_rng(seed).integers(256, size=3)
        runtime.backlog = False
        expected = alone.run()
        runtime.backlog = backlog
        np.testing.assert_allclose(request.run()[0], expected[0], atol=1e-3)


def test_doctor_covers_every_device(capsys):
    assert main(["doctor"]) == 0
    said = capsys.readouterr().out
    assert all(name in said for name in devices.device_names())
    assert "auto chooses" in said


@pytest.mark.parametrize("device", ["cpu", "onnx_cpu"])
def test_bench_proves_and_times_a_device(device, bundle, capsys):
    options = ["--device", device, "--model", str(bundle), "--seconds", "0.01"]
    assert main(["bench", *options, "--camera", "640x480"]) == 0
    said = capsys.readouterr().out
    assert "boxes agree" in said and "frames a second at 640x480" in said


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest["head"].update(scale_xy=9), "Do not fly"),
        (lambda manifest: manifest.pop("reference"), "no reference"),
    ],
)
def test_bench_fails_on_other_boxes_or_none(change, cause, bundle, tmp_path, capsys):
    edit_manifest(shutil.copytree(bundle, tmp_path / "model"), change)
    assert main(["bench", "--device", "cpu", "--model", str(tmp_path / "model")]) == 1
    assert cause in capsys.readouterr().err


def test_only_tensorrt_builds_engines(capsys):
    assert main(["engine", "build", "--device", "cpu"]) == 1
    assert "needs no engine" in capsys.readouterr().err


@pytest.mark.parametrize(
    "image", ["jetson_nano", "jetson_xavier_nx", "jetson_orin", "ncs2", "cpu", "training"]
)
def test_docker_is_sent_all_that_an_image_copies_and_runs_that_image(image, tmp_path):
    (tmp_path / "docker").write_text('#!/bin/sh\nprintf "%s\\n" "$@"; cat > context.tar\n')
    (tmp_path / "docker").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def words(script, *arguments):
        command = [DOCKER / script, image, *arguments]
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment, input=b"")
        return printed.decode().splitlines()

    assert words("run", "uav", "a b")[-3:] == [f"uav_perception:{image}", "uav", "a b"]
    build = words("build")
    assert f"uav_perception:{image}" in build
    with tarfile.open(tmp_path / "context.tar") as context:
        lines = context.extractfile(build[build.index("--file") + 1]).read().decode().splitlines()
        copied = {x.split()[1] for x in lines if x.startswith("COPY") and "--from" not in x}
        assert "src" in copied and copied <= set(context.getnames())
