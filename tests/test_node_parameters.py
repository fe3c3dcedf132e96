"""Parameters and parameter files, given to the real nodes' processes."""

import subprocess
import sys

import pytest

from uav_data.bags import create_flight_bag
from uav_data.flight import Flight
from uav_perception.catalogue import choose

# Each node's module, what it needs, and one of its parameters.
NODES = {
    "camera": ("uav_camera.node", ["source:={model}"], "timeout"),
    "detector": ("uav_detector.node", ["model:={model}", "autostart:=false"], "confidence"),
    "evaluator": ("uav_evaluation.node", ["out:={folder}/report"], "protocol"),
    "locator": ("uav_tracking.locator", ["mount_pitch_deg:=90", "ground_z:=0"], "max_wait"),
    "replay": ("uav_replay.node", ["bag:={folder}/bag"], "timeout"),
    "tracker": ("uav_tracking.tracker", [], "max_age"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parameters")
    create_flight_bag(Flight(frames=1), folder / "bag")
    return folder


def refusal(module, *words):
    command = [sys.executable, "-m", module, "--ros-args", *words]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr.rpartition("error: ")[2]


@pytest.mark.parametrize(
    "mistake",
    [
        "speed:=1",
        *(pytest.param(f"{{}}:={x}", marks=pytest.mark.slow) for x in ("soon", -1, ".nan")),
    ],
)
@pytest.mark.parametrize("node", NODES)
def test_a_mistyped_name_type_or_value_is_an_error(folder, node, mistake):
    module, needed, name = NODES[node]
    settings = [s.format(folder=folder, model=choose("cpu").bundle.folder) for s in needed]
    settings.append(mistake.format(name))
    said = refusal(module, *[word for setting in settings for word in ("-p", setting)])
    assert settings[-1].partition(":=")[0] in said


# A value that is refused shows that it was read, and that the lines before it were taken.
SOUND = "/**:\n  ros__parameters:\n    fcu_url: x\ntracker:\n  ros__parameters:\n    max_age: 2\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"\ufeff{SOUND}    zoom: 1\n".replace("\n", "\r\n"), "no parameter zoom"),
        (SOUND.replace("fcu_url", "max_ages"), "Did you mean max_age?"),
        (SOUND.replace("    max", "\tmax"), "near line"),
        (SOUND.replace("2", "2,5"), "max_age must be a float, not '2,5'"),
        ("max_age: 2\n", "ros__parameters"),
    ],
    ids=["notepad", "misspelt", "tab", "decimal_comma", "no_sections"],
)
def test_a_parameter_file_is_read_as_saved_or_its_fault_is_named(tmp_path, content, cause):
    (tmp_path / "a.yaml").write_bytes(content.encode())
    assert cause in refusal("uav_tracking.tracker", "--params-file", tmp_path / "a.yaml")
