"""Settings and fixtures for every test in the repository."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")

# Test messages must never reach a robot, whatever the caller's shell says. Domains above 101
# would take ports from Linux's ephemeral range.
os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 101)
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
    os.environ.pop(name, None)
# Fast DDS reads its profile once in a process, so it must be set before any test starts a node.
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(
    Path(__file__).parent / "src/uav_transport/uav_transport/fastdds_loopback.xml"
)


@pytest.fixture(autouse=True)
def warnings_are_logged(caplog):
    """A library that an earlier test loaded may have raised the root logger's level."""
    caplog.set_level(logging.WARNING)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real datasets, which lies beside the checkout and is never committed."""
    path = Path(__file__).resolve().parent.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip(f"no datasets at {path}")
    return path


@pytest.fixture(scope="session")
def side_packages():
    """Installs pinned packages that only slow tests may see, once, into a folder for PYTHONPATH.

    Dependencies are not followed, so name each one that the environment lacks.
    """

    def install(*requirements, python=sys.executable):
        key = hashlib.sha256(repr((str(python), requirements)).encode()).hexdigest()[:12]
        folder = Path(sys.prefix, "side-packages", key)
        if not (folder / ".complete").exists():
            options = ["--quiet", "--no-deps", "--no-compile", "--upgrade", "--target", folder]
            alone = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
            command = [python, "-m", "pip", "install", *options, *requirements]
            subprocess.run(command, check=True, env=alone)
            (folder / ".complete").touch()
        return folder

    return install


@pytest.fixture(scope="session")
def find_python():
    def find(version):
        pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
        name = f"python{version}"
        for python in [*pyenv.glob(f"versions/{version}.*/bin/{name}"), shutil.which(name)]:
            if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
                return python
        pytest.skip(f"no {name} on PATH or in pyenv")

    return find
