"""Which nodes run, with which parameters. The launch files and the `uav` command share these."""

from pathlib import Path
from typing import Any, Dict, List, Mapping, NamedTuple, Optional

from uav_perception.catalogue import Choice
from uav_transport.bags import labelled
from uav_transport.bags.reader import Bag
from uav_vision.errors import UavError


class NodePlan(NamedTuple):
    package: str
    name: str  # of the node and of its executable
    parameters: Mapping[str, Any]
    remappings: Mapping[str, str] = {}


class Plan(NamedTuple):
    nodes: List[NodePlan]
    environment: Dict[str, str]
    # The node whose exit ends the job and gives its status. Without one, the job goes on for ever.
    last: Optional[str] = None
    # All nodes in one process, created in order, where a camera's frames skip DDS.
    shared: bool = False


def checked_params_file(name: str) -> str:
    """An absolute path, or nothing. Of a missing file, launch would only warn."""
    if not name:
        return ""
    path = Path(name).expanduser()
    if not path.is_file():
        raise UavError(f"params_file {path} does not exist")
    return str(path.absolute())


def detector_node(choice: Choice, **parameters: Any) -> NodePlan:
    settings = {**choice.device.settings._asdict(), **choice.tiling._asdict()}
    return NodePlan(
        "uav_detector", "detector", {"model": str(choice.bundle.folder), **settings, **parameters}
    )


def replay_node(bag: Bag, image_topic: str, **parameters: Any) -> NodePlan:
    topic = labelled.find_image_topic(bag, image_topic)
    return NodePlan(
        "uav_replay",
        "replay",
        {"bag": str(bag.path.absolute()), "image_topic": topic, **parameters},
    )
