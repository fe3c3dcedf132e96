"""Writes a report's two files."""

import json
from collections.abc import Collection
from pathlib import Path

import cv2

from uav_evaluation.page import Picture, report_page
from uav_evaluation.report import Report
from uav_evaluation.summary import format_report
from uav_transport.bags.labelled import find_image_topic
from uav_transport.bags.reader import Bag
from uav_transport.cdr import read_header
from uav_transport.image_message import decode_image
from uav_transport.replay_log import HTML_REPORT, JSON_REPORT
from uav_vision.errors import UavError
from uav_vision.files import staged

_PICTURE_SIDE = 1280
_JPEG_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 80]


def write_report(report: Report, folder: Path, images: Bag | None, image_topic: str = "") -> None:
    """Also prints its summary. Without `images`, the worst frames show only their boxes."""
    stamps = {frame["stamp"] for frame in report["worst_frames"]}
    pictures = _pictures(images, image_topic, stamps) if images else {}
    with staged(folder) as draft:
        draft.mkdir()
        (draft / JSON_REPORT).write_text(json.dumps(report, indent=2) + "\n", "utf-8")
        (draft / HTML_REPORT).write_text(report_page(report, pictures), "utf-8", "replace")
    print(f"{format_report(report)}\nWrote {folder / HTML_REPORT} and {JSON_REPORT}", flush=True)


def _pictures(bag: Bag, image_topic: str, stamps: Collection[int]) -> dict[int, Picture]:
    topic, pictures = find_image_topic(bag, image_topic), {}
    for message in bag.messages([topic]):
        if (stamp := read_header(message.data).stamp) not in stamps:
            continue
        try:
            frame = decode_image(message.data, bag.topics[topic].type_name)[1]
        except UavError:
            continue  # the detector could not read it either, which is why it is among the worst
        scale = min(1.0, _PICTURE_SIDE / max(frame.size))
        size = [max(1, round(side * scale)) for side in frame.size]
        pixels = cv2.resize(frame.bgr(), size, interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", pixels, _JPEG_QUALITY)[1].tobytes()
        pictures[stamp] = Picture(frame.size, jpeg)
    return pictures
