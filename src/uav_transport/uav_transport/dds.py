"""The environment variables that set up DDS: large shared memory, and isolation."""

import atexit
import os
import random
import socket
import tempfile
from pathlib import Path
from typing import Dict, Mapping

from uav_vision.errors import UavError

_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_PROFILE_VARIABLES = (_PROFILE, "FASTDDS_DEFAULT_PROFILES_FILE")
_SEGMENT_BYTES, _SMALL_SEGMENT_BYTES = 64 << 20, 8 << 20  # for raw 4K, and for 10,000 boxes
_DOMAINS = range(1, 102)  # higher ones take ports from Linux's ephemeral range


def shared_memory_variables(environment: Mapping[str, str]) -> Dict[str, str]:
    """Selects our Fast DDS profile, unless the user has one. It never widens discovery."""
    if any(environment.get(name) for name in _PROFILE_VARIABLES):
        return {}
    local = (
        environment.get("ROS_LOCALHOST_ONLY") == "1"
        or environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    )
    profile = "fastdds_loopback.xml" if local else "fastdds_network.xml"
    return {_PROFILE: str(Path(__file__).with_name(profile))}


def isolated_variables(environment: Mapping[str, str]) -> Dict[str, str]:
    """Loopback, and a domain that nothing on this machine uses, so no autopilot can listen."""
    variables = {
        "ROS_DOMAIN_ID": str(_free_domain(environment.get("ROS_DOMAIN_ID", ""))),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        # Jazzy warns about this one, and Humble knows no other.
        "ROS_LOCALHOST_ONLY": "1" if environment.get("ROS_DISTRO") == "humble" else "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        # A user's own profile may declare transports that reach the network.
        **dict.fromkeys(_PROFILE_VARIABLES, ""),
    }
    return {**variables, **shared_memory_variables(variables)}


def use_shared_memory(sends_images: bool = True) -> None:
    """Call before rclpy starts. A process's segment is all resident, and only serves to send."""
    os.environ.update(shared_memory_variables(os.environ))
    profile = Path(os.environ.get(_PROFILE, ""))
    if not sends_images and profile.parent == Path(__file__).parent:
        text = profile.read_text().replace(str(_SEGMENT_BYTES), str(_SMALL_SEGMENT_BYTES))
        os.environ[_PROFILE] = _in_memory(text)


def _in_memory(text: str) -> str:
    """The path of a file that lasts until this process exits, and needs no room on a disk."""
    descriptor, path = tempfile.mkstemp(".xml", "uav_perception_", "/dev/shm")
    atexit.register(os.remove, path)
    with open(descriptor, "w") as file:
        file.write(text)
    return path


def _free_domain(current: str) -> int:
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        # RTPS gives a domain's participants these discovery ports, in turn.
        ports = range(7410 + 250 * domain, 7430 + 250 * domain, 2)
        if str(domain) != current and all(map(_is_free, ports)):
            return domain
    raise UavError("every ROS domain on this machine is in use")


def _is_free(port: int) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
