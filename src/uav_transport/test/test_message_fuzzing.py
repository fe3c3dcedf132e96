"""Every parser, given damaged and lying messages, in a process whose memory is capped."""

import contextlib
import random
import resource
import struct
import subprocess
import sys
import zlib
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from uav_transport import cdr, replay_log
from uav_transport import navigation_messages as navigation
from uav_transport.detections_message import decode_detections, encode_detections
from uav_transport.image_message import (
    COMPRESSED_IMAGE,
    IMAGE,
    decode_image,
    encode_bgr,
    encode_compressed,
)
from uav_transport.json_message import decode_json
from uav_vision import frames
from uav_vision.detections import Detections
from uav_vision.errors import UavError
from uav_vision.locating.geography import Fix
from uav_vision.locating.lens import Lens
from uav_vision.locating.poses import Pose

SPARE_BYTES = 200 << 20
CPU_SECONDS = 20  # for all the messages together, however busy the machine is
ROUNDS = 600
HEADER = cdr.Header(5, "camera")
PIXELS = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
LIES = [
    *(struct.pack("<I", n) for n in (0, 1, 2**16 - 1, 2**24, 2**31 - 1, 2**32 - 1)),
    *(struct.pack("<d", x) for x in (np.nan, np.inf, -1, 1e308)),
    *(b"NaN", b"1e999", b"null", b"[[[[", b"\xff\xd9"),
]


def compressed(suffix):
    return cv2.imencode(suffix, PIXELS)[1].tobytes()


def read_pixels(type_name, message):
    assert decode_image(message, type_name)[1].bgr().shape[2] == 3


def sound_messages():
    yield partial(read_pixels, IMAGE), encode_bgr(HEADER, PIXELS[:2, :4])
    for encoding in ("mono16", "nv12", "yuyv", "bayer_rggb8", "bayer_rggb16", "32FC1"):
        message = encode_bgr(HEADER, PIXELS[:4, :4])
        message = message.replace(cdr.pack_text("bgr8"), cdr.pack_text(encoding))
        yield partial(read_pixels, IMAGE), message
    for suffix in (".jpg", ".png", ".bmp", ".tif"):
        message = encode_compressed(HEADER, "", compressed(suffix))
        yield partial(read_pixels, COMPRESSED_IMAGE), message
    found = Detections([[1, 2, 3, 4]] * 2, [0.5, 0.4], [0, 0], [7, -1])
    yield decode_detections, encode_detections(HEADER, found, ["car"])
    pose = navigation.encode_pose(HEADER, Pose(np.ones(3), np.eye(3)))
    yield partial(navigation.decode_pose, type_name=navigation.ODOMETRY), pose
    for name in ("pose", "quaternion", "mavros_gimbal", "range", "float"):
        yield getattr(navigation, f"decode_{name}"), pose
    lens = Lens((640, 480), np.array([[500, 0, 320], [0, 500, 240], [0, 0, 1]]), "plumb_bob", ())
    yield navigation.decode_camera_info, navigation.encode_camera_info(HEADER, lens)
    yield navigation.decode_fix, navigation.encode_fix(HEADER, Fix(50, 8, 100))
    yield replay_log.decode_stages, replay_log.encode_stages(12345, {"network": 0.125})
    lap = replay_log.Lap("rate", 5, 0, [replay_log.Timing(1, 2, 3)])
    log = replay_log.ReplayLog([lap], [], 12345, 12345, {})
    yield replay_log.decode_log, replay_log.encode_log(log)


def damaged(message, chance):
    data = bytearray(message)
    for _ in range(chance.randint(1, 3)):
        lie = chance.choice(LIES) if chance.random() < 0.7 else chance.randbytes(1)
        # Most lengths and sizes lie near the start, and are aligned.
        place = chance.randrange(min(len(data), chance.choice([64, 256, len(data)])))
        place -= place % chance.choice([1, 4])
        data[place : place + len(lie)] = lie
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.2 else data)


def fuzz():
    chance = random.Random(0)
    for parse, message in sound_messages():
        for _ in range(ROUNDS):
            with contextlib.suppress(UavError):
                parse(damaged(message, chance))


def claim_too_much():
    png, jpeg = bytearray(compressed(".png")), bytearray(compressed(".jpg"))
    for side, cause in ((60000, "over the limit"), (12000, "cut short")):
        struct.pack_into(">II", png, 16, side, side)
        struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
        struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
        for data in (png, jpeg):
            with pytest.raises(UavError, match=cause):
                frames.decode(data, lambda _: (640, 640))
    boxes = encode_detections(HEADER, Detections.empty(), [])[:-4] + struct.pack("<I", 2**32 - 1)
    with pytest.raises(UavError, match="cut short"):
        decode_detections(boxes)
    with pytest.raises(UavError, match="no JSON object"):
        decode_json(cdr.LITTLE_ENDIAN + cdr.pack_text("[" * 100_000))
    with pytest.raises(UavError, match="must carry a stamp"):
        replay_log.decode_stages(replay_log.encode_stages(np.inf, {}))


@pytest.mark.parametrize("job", ["fuzz", "claim_too_much"])
def test_only_our_error_comes_out_under_a_memory_cap(job):
    result = subprocess.run([sys.executable, __file__, job], capture_output=True)
    assert result.returncode == 0, result.stderr[-2000:].decode(errors="replace")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    globals()[sys.argv[1]]()
