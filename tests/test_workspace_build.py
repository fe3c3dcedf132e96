"""The workspace builds and installs as users do it, and tools/env keeps its promises."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from uav_data.bags import create_flight_bag
from uav_data.flight import Flight
from uav_perception.catalogue import model_names

ROOT = Path(__file__).resolve().parent.parent
DISCOVERY = ("ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def in_environment(*command, cwd=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in DISCOVERY}
    return run(ROOT / "tools" / "env", *command, cwd=cwd, env=inherited | variables)


def test_env_keeps_the_folder_arguments_and_status(tmp_path):
    result = in_environment("sh", "-c", 'pwd; echo "$0"; exit 7', "two words", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, f"{tmp_path}\ntwo words\n")


def test_env_stays_on_loopback_unless_told_otherwise():
    name = "ROS_AUTOMATIC_DISCOVERY_RANGE"
    assert in_environment("printenv", name).stdout == "LOCALHOST\n"
    assert in_environment("printenv", name, **{name: "OFF"}).stdout == "OFF\n"


@pytest.mark.parametrize("arguments", [[], ["--with"], ["--with", "everything", "true"]])
def test_env_explains_its_usage(arguments):
    result = in_environment(*arguments)
    assert result.returncode == 2
    assert result.stderr.startswith("usage:")


def test_no_layer_installs_telemetry():
    pins = "".join(path.read_text() for path in ROOT.glob("tools/environment/pins/*.txt"))
    assert "nncf==" in pins
    assert "telemetry" not in pins


def assert_each_model_works(folder, environment, prelude):
    """`prelude` is the shell command that puts the installed `uav` on the path."""
    create_flight_bag(Flight(frames=2), folder / "bag")
    assert model_names()
    for name in model_names():
        script = f"""
            {prelude}
            set -e
            uav detect bag --model {name} --out {name}/found
            uav eval bag --model {name} --out {name}/scored --shared-classes
        """
        result = run("bash", "-c", script, cwd=folder, env=environment)
        assert result.returncode == 0, result.stderr
        assert (folder / name / "found/detections.csv").is_file()
        report = json.loads((folder / name / "scored/report.json").read_text())
        assert (report["frames_scored"], report["frames_unanswered"]) == (2, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("source", "version"), [("wheel", None), ("git", None), ("git", "3.15")])
def test_a_pip_install_detects_and_scores_without_ros(tmp_path, source, version, find_python):
    python = find_python(version) if version else sys.executable
    ours = ("PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "AMENT_PREFIX_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in ours}

    def pip(*words):
        subprocess.run([tmp_path / "venv/bin/pip", *words], env=environment, check=True)

    subprocess.run([python, "-m", "venv", tmp_path / "venv"], env=environment, check=True)
    requirement = f"uav-perception[openvino] @ git+file://localhost{ROOT}"
    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        requirement = f"{next(tmp_path.glob('*.whl'))}[openvino]"
    pip("install", "--no-compile", requirement)
    assert_each_model_works(tmp_path, environment, "source venv/bin/activate")


@pytest.mark.slow
def test_a_copied_colcon_build_works_without_its_source(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    for name in ("colcon.meta", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)

    # Hide the workspace that these tests run from, and keep ROS.
    environment = dict(os.environ)
    ours = (f"{ROOT}/src/", f"{ROOT}/install", f"{ROOT}/build")
    for name in ("PATH", "PYTHONPATH", "AMENT_PREFIX_PATH"):
        entries = environment.get(name, "").split(":")
        kept = [entry for entry in entries if not entry.startswith(ours)]
        environment[name] = ":".join(
            entry for entry in kept if "/workspace/" not in entry.removeprefix(str(ROOT))
        )

    build = run("colcon", "build", cwd=tmp_path, env=environment)
    assert build.returncode == 0, build.stdout + build.stderr
    shutil.rmtree(tmp_path / "src")

    script = """
        source install/setup.bash
        set -e
        command -v uav
        uav models
        python -c 'import uav_detector.node, uav_evaluation.node, uav_replay.node'
    """
    result = run("bash", "-c", script, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    install = tmp_path / "install"
    assert result.stdout.startswith(f"{install}/uav_perception/bin/uav\n")
    nodes = {f"{path.parent.name}/{path.name}" for path in install.glob("*/lib/uav_*/*")}
    assert nodes >= {"uav_detector/detector", "uav_evaluation/evaluator", "uav_replay/replay"}
    launch_files = {path.name for path in install.glob("*/share/uav_perception/launch/*")}
    assert launch_files >= {"detect.launch.py", "evaluate.launch.py"}
    assert_each_model_works(tmp_path, environment, "source install/setup.bash")
