"""Reads a bag's messages as bytes, one at a time.

Uncompressed sqlite3 needs nothing but Python. The other kinds load their library when first met.
"""

import logging
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any, Collection, Dict, Iterator, List

import yaml

from uav_transport.bags.sqlite_file import SqliteFile
from uav_transport.bags.storage import Message, Storage, Topic
from uav_transport.bags.writer import METADATA
from uav_vision.errors import UavError
from uav_vision.files import natural_key

__all__ = ["Bag", "Message", "Topic", "is_bag"]

_ROS2_ENDINGS = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_log = logging.getLogger(__name__)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(_files_in(path))
    return path.name.endswith((*_ROS2_ENDINGS, ".bag"))


class Bag:
    """A bag's folder, or one bare file. Counts come from the data, as metadata is often stale."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._files = [self._open(file) for file in _storage_files(path)]
        except ModuleNotFoundError as error:
            library = (error.name or "").partition(".")[0]
            raise UavError(
                f"reading {path} needs a library: run `pip install {library}`"
            ) from error
        self.topics: Dict[str, Topic] = {}
        for file in self._files:
            for name, topic in file.topics.items():
                earlier = self.topics[name].messages if name in self.topics else 0
                self.topics[name] = topic._replace(messages=earlier + topic.messages)
            if file.damaged:
                count = sum(topic.messages for topic in file.topics.values())
                _log.warning(
                    "%s is cut short or damaged: reading its first %d messages", file.path, count
                )

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """In order of time."""
        for file in self._files:
            if any(topic in file.topics for topic in topics):
                for message in file.messages(topics):
                    # No serialised message starts this way, so a bare file needs no metadata.
                    if message.data[:4] == _ZSTD_MAGIC:
                        message = message._replace(
                            data=_decompressor().decompressobj().decompress(message.data)
                        )
                    yield message

    def seconds(self) -> float:
        times = [time for file in self._files for time in (file.first, file.last) if file.last]
        return (max(times, default=0) - min(times, default=0)) / 1e9

    def _open(self, file: Path) -> Storage:
        if file.suffix == ".zstd":
            scratch = tempfile.mkdtemp(prefix="uav-")
            weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
            file = _unpack(file, Path(scratch, file.stem))
        if file.suffix == ".mcap":
            from uav_transport.bags.mcap_file import McapFile

            return McapFile(file)
        if file.suffix == ".bag":
            from uav_transport.bags.ros1_file import Ros1File

            return Ros1File(file)
        return SqliteFile(file)


def _decompressor() -> Any:
    import zstandard

    return zstandard.ZstdDecompressor()


def _unpack(source: Path, target: Path) -> Path:
    import zstandard

    with source.open("rb") as packed, target.open("wb") as plain:
        try:
            _decompressor().copy_stream(packed, plain)
        except zstandard.ZstdError as error:
            raise UavError(f"cannot decompress {source}: {error}") from error
    return target


def _files_in(folder: Path) -> List[Path]:
    names = {path.name for path in folder.iterdir() if path.name.endswith(_ROS2_ENDINGS)}
    # `ros2 bag play` leaves its decompressed copy beside the original.
    names -= {f"{name}.zstd" for name in names}
    return [folder / name for name in sorted(names, key=natural_key)]


def _storage_files(path: Path) -> List[Path]:
    if not path.exists():
        raise UavError(f"{path} does not exist")
    if not is_bag(path):
        raise UavError(f"{path} is not a bag: a rosbag2 folder, or a .db3, .mcap or .bag file")
    if path.is_file():
        return [path]
    if not (path / METADATA).is_file():
        return _files_in(path)
    try:
        metadata = yaml.safe_load((path / METADATA).read_bytes())["rosbag2_bagfile_information"]
        files = [path / Path(name).name for name in metadata["relative_file_paths"]]
    except (KeyError, RecursionError, TypeError, ValueError, yaml.YAMLError):
        files = _files_in(path)
        _log.warning("%s is damaged: reading every bag file beside it", path / METADATA)
    for file in files:
        if not file.is_file():
            raise UavError(f"the bag {path} lacks {file.name}: restore it, or open one file alone")
    return files
