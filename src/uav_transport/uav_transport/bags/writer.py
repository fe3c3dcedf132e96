"""Writes sqlite3 bags in the newest form that both Humble and Jazzy play."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any, Dict, Iterator

import yaml

from uav_vision.errors import UavError
from uav_vision.files import MAKE_ROOM, refuse_overwrite, staged

METADATA = "metadata.yaml"
_METADATA_VERSION = 5
_DATABASE = "messages_0.db3"

# Schema 2, which has no `schema` table. With one, Jazzy would expect its own spelling of the QoS.
_SCHEMA = """
PRAGMA page_size = 65536;
PRAGMA journal_mode = OFF;
CREATE TABLE topics(
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);
CREATE TABLE messages(
    id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""
_TOPIC_FIELDS = ("name", "type", "serialization_format", "offered_qos_profiles")


def _offered_qos(latched: bool) -> str:
    """Reliable and keep-last, in rmw's numbers. A zero duration is an unset one."""
    profile = {
        "history": 1,
        "depth": 10,
        "reliability": 1,
        "durability": 1 if latched else 2,
        "liveliness": 1,
        "avoid_ros_namespace_conventions": False,
        **{
            name: {"sec": 0, "nsec": 0}
            for name in ("deadline", "lifespan", "liveliness_lease_duration")
        },
    }
    return str(yaml.safe_dump([profile]))


class BagWriter:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._topic_ids: Dict[str, Any] = {}

    def add_topic(self, name: str, type_name: str, latched: bool = False) -> None:
        row = (name, type_name, "cdr", _offered_qos(latched))
        cursor = self._database.execute("INSERT INTO topics VALUES (NULL, ?, ?, ?, ?)", row)
        self._topic_ids[name] = cursor.lastrowid

    def write(self, topic: str, time: int, message: bytes) -> None:
        """`time` is in nanoseconds. Messages of one time play in the order written."""
        row = (self._topic_ids[topic], time, message)
        with _failing_clearly(self._folder):  # here too, because any thread may write
            self._database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)


@contextlib.contextmanager
def _failing_clearly(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UavError(f"cannot write {folder}: {error}; {MAKE_ROOM}") from error


@contextlib.contextmanager
def write_bag(folder: Path, overwrite: bool = False) -> Iterator[BagWriter]:
    """The bag appears when the block ends without an error."""
    refuse_overwrite(folder, overwrite)
    with staged(folder) as draft, _failing_clearly(folder):
        draft.mkdir()
        connection = sqlite3.connect(str(draft / _DATABASE), check_same_thread=False)
        with contextlib.closing(connection) as database:
            database.executescript(_SCHEMA)
            yield BagWriter(database, folder)
            database.commit()
            metadata = {"rosbag2_bagfile_information": _metadata(database)}
        (draft / METADATA).write_text(yaml.safe_dump(metadata), "utf-8")


def _metadata(database: sqlite3.Connection) -> Dict[str, Any]:
    counts = dict(database.execute("SELECT topic_id, COUNT(*) FROM messages GROUP BY topic_id"))
    first, last = database.execute("SELECT MIN(timestamp), MAX(timestamp) FROM messages").fetchone()

    def extent() -> Dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": first or 0},
            "duration": {"nanoseconds": (last or 0) - (first or 0)},
            "message_count": sum(counts.values()),
        }

    return {
        "version": _METADATA_VERSION,
        "storage_identifier": "sqlite3",
        "relative_file_paths": [_DATABASE],
        "files": [{"path": _DATABASE, **extent()}],
        "compression_format": "",
        "compression_mode": "",
        "topics_with_message_count": [
            {
                "topic_metadata": dict(zip(_TOPIC_FIELDS, row[1:])),
                "message_count": counts.get(row[0], 0),
            }
            for row in database.execute("SELECT * FROM topics")
        ],
        **extent(),
    }
