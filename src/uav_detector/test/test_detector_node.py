"""The real node, in its own process, over real DDS."""

import array
import signal
import subprocess
import time
from functools import partial

import cv2
import numpy as np
import pytest
from detector_rig import PATIENCE, command, running
from lifecycle_msgs.msg import Transition
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from uav_data.flight import Flight
from uav_perception.catalogue import choose
from uav_transport.cdr import Header
from uav_transport.image_message import encode_bgr, encode_compressed
from uav_vision.frames import frame_of


@pytest.fixture(scope="module")
def rig():
    with running(command()) as rig:
        yield rig


@pytest.fixture
def camera(rig):
    publishers = []

    def create(kind=Image, qos=1, topic="image"):
        publishers.append(rig.node.create_publisher(kind, topic, qos))
        return publishers[-1]

    yield create
    for publisher in publishers:
        rig.node.destroy_publisher(publisher)


@pytest.fixture(scope="module")
def scene():
    return Flight(frames=1)[0].image


def classes(answer):
    return {detection.results[0].hypothesis.class_id for detection in answer.detections}


def centres(answer):
    positions = [detection.bbox.center.position for detection in answer.detections]
    return np.array([(position.x, position.y) for position in positions])


def test_silence_is_explained(rig, camera):
    camera(topic="/elsewhere/image_raw")
    assert rig.status("nobody publishes /rig/image")["received"] == "0"
    rig.status("/elsewhere/image_raw")
    camera(String)
    rig.status("/rig/image carries std_msgs/msg/String")
    camera(CompressedImage, qos_profile_sensor_data, "image/compressed")
    rig.status("has a publisher, but nothing arrives; it is best effort")


def test_it_publishes_what_the_library_finds_with_the_images_header(rig, camera, scene):
    answer = rig.answer(camera(), lambda header: encode_bgr(header, scene))
    expected = choose("cpu").open().detect(frame_of(scene)).detections
    assert len(expected) > 10
    assert np.allclose(centres(answer), expected.centres)
    assert answer.header.frame_id == "camera"
    assert all(detection.header == answer.header for detection in answer.detections)
    rig.until(lambda: rig.labels)
    assert [c.class_name for c in rig.labels[0].class_map] == list(
        choose("cpu").bundle.model.labels
    )


def test_it_follows_a_best_effort_compressed_camera(rig, camera, scene):
    jpeg = cv2.imencode(".jpg", scene)[1].tobytes()
    publisher = camera(CompressedImage, qos_profile_sensor_data, "image/compressed")
    assert "car" in classes(rig.answer(publisher, lambda h: encode_compressed(h, "png", jpeg)))
    cut = jpeg[: len(jpeg) // 2] + jpeg[-2:]
    rig.status("cut short", lambda: publisher.publish(encode_compressed(rig.header(), "", cut)))


def test_the_camera_dies_and_returns_best_effort_in_raw_4k(rig, camera, scene):
    first = rig.node.create_publisher(Image, "image", 1)
    rig.answer(first, lambda header: encode_bgr(header, scene))
    rig.node.destroy_publisher(first)
    rig.status("nobody publishes")
    large = cv2.resize(scene, (3840, 2160))
    second = camera(qos=qos_profile_sensor_data)
    assert "car" in classes(rig.answer(second, lambda header: encode_bgr(header, large)))


def image(header, rows, encoding, size):
    """With padding after each row."""
    data = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, 6)))
    message = Image(width=size[0], height=size[1], encoding=encoding, step=data.shape[1])
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(header.stamp, 10**9)
    message.is_bigendian, message.data = rows.dtype == ">u2", array.array("B", data.tobytes())
    return message


def test_size_and_encoding_may_change_with_any_frame(rig, camera):
    publisher, (still,) = camera(), Flight(frames=1)
    scene, truth = still.image, still.truth.objects.centres
    luma, chroma = np.split(cv2.cvtColor(scene, cv2.COLOR_BGR2YUV_I420), [720])
    mosaic = scene[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = scene[::2, ::2, 2], scene[1::2, 1::2, 0]
    thermal = (luma.astype(int) + 30000).astype(">u2")
    rig.status(
        "unknown image encoding 'hsv'",
        lambda: publisher.publish(image(rig.header(), scene, "hsv", (1280, 720))),
    )
    for encoding, rows, size in [
        ("yuyv", cv2.cvtColor(scene, cv2.COLOR_BGR2YUV_YUYV), (1280, 720)),
        ("rgb8", scene[:719, :941, ::-1], (941, 719)),
        ("uyvy", cv2.cvtColor(scene, cv2.COLOR_BGR2YUV_UYVY), (1280, 720)),
        ("nv12", np.vstack([luma, chroma.reshape(2, -1).T.reshape(360, -1)]), (1280, 720)),
        ("bayer_rggb8", mosaic, (1280, 720)),
        ("mono16", thermal, (1280, 720)),
    ]:
        answer = rig.answer(publisher, partial(image, rows=rows, encoding=encoding, size=size))
        misses = np.linalg.norm(centres(answer)[:5, None] - truth, axis=2).min(axis=1)
        assert np.median(misses) < 3, encoding


def test_a_crowd_is_published_whole_and_the_cap_is_reported(rig, camera, scene):
    publisher, encode = camera(), partial(encode_bgr, pixels=scene)
    assert rig.set("confidence", 0.0001).successful
    assert rig.set("max_detections", 400).successful
    assert len(rig.answer(publisher, encode).detections) == 400
    rig.status("reached max_detections", lambda: publisher.publish(encode(rig.header())))
    assert rig.set("confidence", 0.3).successful


def test_a_bad_frame_is_reported_and_an_empty_one_answered(rig, camera):
    publisher, grey = camera(), np.full((90, 160, 3), 114, np.uint8)
    values = rig.status(
        "cut short", lambda: publisher.publish(encode_bgr(rig.header(), grey)[:-99])
    )
    assert int(values["failed"]) > 0
    assert rig.answer(publisher, lambda header: encode_bgr(header, grey)).detections == []


def test_the_newest_frame_wins_and_drops_are_counted(rig, camera, scene):
    publisher, small = camera(qos=100), cv2.resize(scene, (160, 90))
    rig.settled_counts()  # gaps count only once the node knows that this is the one publisher
    rig.answer(publisher, lambda header: encode_bgr(header, small))
    before, earlier = len(rig.answers), rig.settled_counts()
    for _ in range(100):
        publisher.publish(encode_bgr(rig.header(), small))
    rig.until(lambda: rig.answers[-1].header.stamp.nanosec == rig.stamp % 10**9)
    stamps = [answer.header.stamp.nanosec for answer in rig.answers[before:]]
    assert stamps == sorted(stamps)
    assert len(stamps) < 100
    assert (rig.settled_counts() - earlier).total() == 100

    def send_a_fresh_one():
        publisher.publish(encode_bgr(Header(time.time_ns(), "camera"), small))

    rig.until(lambda: "frame_age_ms" in rig.status("", send_a_fresh_one))


def test_thresholds_change_while_it_runs(rig, camera, scene):
    publisher = camera()

    def detect():
        return rig.answer(publisher, lambda header: encode_bgr(header, scene))

    assert rig.set("confidence", 0.05).successful
    assert len(classes(detect())) > 1
    assert rig.set("classes", ["car"]).successful
    assert "no class 'boat'" in rig.set("classes", "car, boat").reason
    assert "from 0 to 1" in rig.set("confidence", 7).reason
    assert not rig.set("precision", "fp32").successful
    assert classes(detect()) == {"car"}
    assert rig.set("confidence", 1).successful
    assert detect().detections == []
    rig.until(lambda: rig.labels[-1].threshold == 1)
    assert rig.set("confidence", 0.3).successful
    assert rig.set("classes", "").successful


def test_the_overlay_shows_the_frame(rig, camera, scene):
    publisher, overlays = camera(), []
    viewer = rig.node.create_subscription(CompressedImage, "overlay/compressed", overlays.append, 1)
    rig.until(lambda: overlays, lambda: publisher.publish(encode_bgr(rig.header(), scene)))
    rig.node.destroy_subscription(viewer)
    assert cv2.imdecode(np.array(overlays[0].data), cv2.IMREAD_COLOR).shape == (360, 640, 3)


def test_the_lifecycle_goes_down_and_up_again(rig, camera, scene):
    publisher = camera()
    rig.until(publisher.get_subscription_count)
    assert rig.change_state(Transition.TRANSITION_DEACTIVATE)
    rig.until(lambda: publisher.get_subscription_count() == 0)
    for step in ("CLEANUP", "CONFIGURE", "ACTIVATE"):
        assert rig.change_state(getattr(Transition, f"TRANSITION_{step}"))
    assert "car" in classes(rig.answer(publisher, lambda header: encode_bgr(header, scene)))


def test_sigterm_ends_it_quietly(rig):
    rig.until(lambda: rig.labels)
    rig.process.send_signal(signal.SIGTERM)
    assert rig.process.wait(PATIENCE) == 0
    assert "Traceback" not in rig.process.stderr.read()


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("target:=MYRIAD", "MYRIAD"),
        ("confidence:=high", "must be a float"),
        ("confidense:=0.5", "no parameter confidense"),
        ("threshold:=0.5", "no parameter threshold"),
        ("model:=/nowhere", "not a model bundle"),
    ],
)
def test_a_bad_start_fails_with_the_cause(parameter, message):
    result = subprocess.run(command(parameter), capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
