import gc
import mmap
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
from sensor_msgs.msg import CompressedImage

from uav_transport.cdr import Header
from uav_transport.image_message import encode_compressed
from uav_transport.taking import take


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.fixture
def link():
    context = rclpy.Context()
    context.init()
    node = rclpy.create_node("taker", context=context)
    subscription = node.create_subscription(CompressedImage, "taken", print, 5, raw=True)
    publisher = node.create_publisher(CompressedImage, "taken", 5)

    def pass_through(message):
        publisher.publish(message)
        taken, deadline = None, time.monotonic() + 5
        while not taken and time.monotonic() < deadline:
            time.sleep(0.001)
            taken = take(subscription)
        return taken

    while not publisher.get_subscription_count():
        time.sleep(0.01)
    yield subscription, pass_through
    node.destroy_node()
    context.shutdown()


def test_messages_come_whole_and_numbered_and_outlive_later_ones(link):
    subscription, pass_through = link
    assert take(subscription) is None
    sent = [encode_compressed(Header(1, "a"), "x", bytes([n]) * 4**n) for n in (1, 9, 3)]
    taken = [pass_through(message) for message in sent]
    assert np.diff([each.number for each in taken]).tolist() == [1, 1]
    pixels = [np.frombuffer(each.message, np.uint8) for each in taken]
    del taken
    gc.collect()
    pass_through(encode_compressed(Header(1, "a"), "x", bytes(4**9)))
    assert [each.tobytes() for each in pixels] == sent


def test_a_message_is_freed_with_its_last_view(link):
    _, pass_through = link
    message = encode_compressed(Header(1, "a"), "x", bytes(4_000_000))
    before = resident_bytes()
    assert all(len(pass_through(message).message) == len(message) for _ in range(100))
    assert resident_bytes() - before < 100e6
