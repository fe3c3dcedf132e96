"""The real nodes, over real DDS."""

import json
import runpy
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, QuaternionStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, NavSatFix, Range
from std_msgs.msg import Float64, String
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from uav_tracking.locator import LocatorNode
from uav_tracking.tracker import TrackerNode
from uav_transport.cdr import Header
from uav_transport.detections_message import encode_detections
from uav_transport.image_message import encode_bgr
from uav_vision.detections import Detections
from uav_vision.errors import UavError

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
PATIENCE = 60
DOWN = {"mount_pitch_deg": 90, "ground_z": 0}
CAMERA = CameraInfo(width=1000, height=800, k=[500.0, 0.0, 499.5, 0.0, 500.0, 399.5, 0.0, 0.0, 1.0])


class Rig:
    def __init__(self, namespace):
        self.namespace, self.executor, self.publishers = namespace, SingleThreadedExecutor(), {}
        self.node = self.add(rclpy.create_node("rig", namespace=namespace))
        self.reports = self.listen("/diagnostics", DiagnosticArray)

    def add(self, node):
        self.executor.add_node(node)
        return node

    def start(self, kind, arguments=None, **parameters):
        overrides = [Parameter(name, value=value) for name, value in parameters.items()]
        self.add(kind(namespace=self.namespace, parameter_overrides=overrides, cli_args=arguments))

    def listen(self, topic, kind):
        received = []
        self.node.create_subscription(kind, topic, received.append, 100)
        return received

    def send(self, topic, message, kind=None):
        """Best effort, as MAVROS does."""
        if topic not in self.publishers:
            publisher = self.node.create_publisher(
                kind or type(message), topic, qos_profile_sensor_data
            )
            self.publishers[topic] = publisher
            self.until(publisher.get_subscription_count)
        self.publishers[topic].publish(message)
        for _ in range(5):
            self.executor.spin_once(0.002)

    def boxes(self, topic, seconds, centre, label="car"):
        found = Detections([[*np.subtract(centre, 10), *np.add(centre, 10)]], [0.9], [0], [7])
        message = encode_detections(Header(round(seconds * 1e9), "camera"), found, [label])
        self.send(topic, message, Detection2DArray)

    def fly(self, *tenths, topic="pose", kind=PoseStamped):
        """East at 10 m/s, 60 m up."""
        for tenth in tenths:
            message = stamped(kind(), tenth / 10, "odom")
            pose = message.pose.pose if kind is Odometry else message.pose
            pose.position.x, pose.position.z = float(tenth), 60.0
            self.send(topic, message)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.reports[-2:]
            self.executor.spin_once(0.02)

    def warns(self, words):
        self.until(lambda: any(words in report.status[0].message for report in self.reports))


def stamped(message, seconds, frame=""):
    stamp, message.header.frame_id = message.header.stamp, frame
    stamp.sec, stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


def place(message):
    (target,) = message.detections
    position = target.results[0].pose.pose.position
    return pytest.approx((position.x, position.y, position.z), abs=1e-6)


@pytest.fixture
def rig():
    rclpy.init()
    rig = Rig("/drone")
    yield rig
    for node in rig.executor.get_nodes():
        node.destroy_node()
    rig.executor.shutdown()
    rclpy.shutdown()


def test_the_tracker_steadies_classes_and_survives_bad_frames_and_a_loop(rig):
    rig.start(TrackerNode, camera_motion=False)
    tracks = rig.listen("tracks", Detection2DArray)
    for seconds, label in [(5, "car"), (5.1, "car"), (5.1, "car"), (5.2, "van"), (1, "van")]:
        rig.boxes("detections", seconds, (50, 50), label)
    rig.warns("check the camera's stamps")
    rig.boxes("detections", 1.05, (np.nan, 50))
    rig.boxes("detections", 1.1, (50, 50), "van")
    rig.until(lambda: len(tracks) == 5)
    seen = [[(d.id, d.results[0].hypothesis.class_id) for d in m.detections] for m in tracks]
    assert seen == [[], [("1", "car")], [("1", "car")], [], [("2", "van")]]
    assert tracks[-1].header == stamped(Detection2DArray(), 1.1, "camera").header


def test_the_tracker_carries_on_and_says_so_when_images_fail(rig):
    rig.start(TrackerNode)
    tracks = rig.listen("tracks", Detection2DArray)
    rig.send("image", encode_bgr(Header(1, ""), np.zeros((8, 8, 3), np.uint8)), Image)
    rig.send("image", encode_bgr(Header(2, ""), np.zeros((1, 999, 3), np.uint8)))
    rig.send("image", Image())
    for tenth in (10, 11, 12):
        rig.boxes("detections", tenth / 10, (50, 50))
    rig.warns("no images")
    rig.until(lambda: len(tracks) == 3)
    assert tracks[-1].detections[0].id == "1"


@pytest.mark.parametrize("kind", [PoseStamped, Odometry])
def test_tracks_wait_for_a_late_pose(rig, kind):
    rig.start(LocatorNode, **DOWN, max_wait=10)
    targets, markers = rig.listen("targets", Detection3DArray), rig.listen("markers", MarkerArray)
    rig.send("camera_info", CAMERA)
    rig.fly(8, 9, 10, kind=kind)
    rig.boxes("tracks", 1.05, (750, 400))
    assert targets == []
    rig.fly(11, kind=kind)
    rig.until(lambda: targets and markers)
    assert place(targets[0]) == (10.5, -30, 0)
    assert (targets[0].header.frame_id, targets[0].detections[0].id) == ("odom", "7")
    clear, ellipse, name = markers[0].markers
    assert (clear.action, name.text, name.header) == (Marker.DELETEALL, "car 7", targets[0].header)
    assert ellipse.pose.position == targets[0].detections[0].bbox.center.position
    assert ellipse.scale.x > ellipse.scale.y > 0


def test_the_mavros_example_gives_latitude_and_longitude(rig):
    rig.start(LocatorNode, ["--ros-args", "--params-file", str(EXAMPLES / "mavros.yaml")])
    targets, geojson = (
        rig.listen("targets", Detection3DArray),
        rig.listen("targets/geojson", String),
    )
    fix = stamped(NavSatFix(latitude=0.0, longitude=8.0, altitude=40.0), 0.9)
    fix.status.status = 0
    rig.send("camera_info", CAMERA)
    rig.send("/mavros/global_position/global", fix)
    rig.fly(8, 9, topic="/mavros/local_position/pose")
    rig.send("/mavros/global_position/rel_alt", Float64(data=40.0))
    rig.fly(10, topic="/mavros/local_position/pose")
    rig.boxes("tracks", 1, (750, 400))
    rig.until(lambda: targets and geojson)
    assert place(targets[0]) == (10, -20, 20)
    (feature,) = json.loads(geojson[0].data)["features"]
    expected = [8 + 1 / 111319.5, -20 / 110574.3]
    assert feature["geometry"]["coordinates"] == pytest.approx(expected, abs=2e-8)
    assert (feature["properties"]["track_id"], feature["properties"]["class"]) == (7, "car")


def test_a_gimbal_a_rangefinder_and_smaller_images(rig):
    rig.start(LocatorNode, mount_pitch_deg=0, gimbal="heading", height_source="range", max_wait=10)
    targets = rig.listen("targets", Detection3DArray)
    rig.send("image", Image(), Image)
    rig.send("camera_info", CAMERA)
    rig.fly(8, 9, 10)
    rig.send("height", stamped(Range(max_range=100.0, range=50.0), 0.9))
    for seconds in (0.8, 1):
        gimbal = stamped(QuaternionStamped(), seconds)
        gimbal.quaternion.y = gimbal.quaternion.w = 0.5**0.5
        rig.send("gimbal", gimbal)
    rig.boxes("tracks", 1, (75, 40))
    assert targets == []
    rig.send("image", encode_bgr(Header(1, ""), np.zeros((80, 100, 3), np.uint8)))
    rig.until(lambda: targets)
    assert place(targets[0]) == (10, -25, 10)
    rig.until(lambda: rig.publishers["image"].get_subscription_count() == 0)


def test_the_locator_follows_a_camera_that_returns_in_another_size(rig):
    rig.start(LocatorNode, **DOWN, max_wait=10)
    targets = rig.listen("targets", Detection3DArray)
    rig.send("camera_info", CAMERA)
    rig.fly(9, 10)
    rig.send("image", encode_bgr(Header(1, ""), np.zeros((80, 100, 3), np.uint8)), Image)
    rig.boxes("tracks", 1, (75, 40))
    rig.until(lambda: targets)
    rig.node.destroy_publisher(rig.publishers["image"])
    camera = rig.node.create_publisher(Image, "image", 1)
    rig.boxes("tracks", 1, (150, 80))
    larger = encode_bgr(Header(1, ""), np.zeros((160, 200, 3), np.uint8))
    rig.until(lambda: camera.publish(larger) or len(targets) == 2)
    assert [place(message) for message in targets] == [(10, -30, 0)] * 2


@pytest.mark.parametrize(
    ("kind", "settings", "topic"), [(TrackerNode, {}, "detections"), (LocatorNode, DOWN, "tracks")]
)
def test_damaged_boxes_too_many_and_none_are_reported(rig, kind, settings, topic):
    rig.start(kind, **settings)
    empty = encode_detections(Header(1, ""), Detections.empty(), [])
    for count, words in [(5, "cut short"), (10_001, "over the limit of 10,000")]:
        rig.send(topic, empty[:-4] + count.to_bytes(4, "little"), Detection2DArray)
        rig.warns(words)
    rig.node.destroy_publisher(rig.publishers[topic])
    rig.warns(f"nobody publishes /drone/{topic}")


@pytest.mark.parametrize(
    ("camera", "tenths", "words"),
    [
        (CAMERA, (1, 2), "the pose is stale: 0.80 s"),
        (CAMERA, (), "nobody publishes /drone/pose"),
        (CameraInfo(width=1000, height=800), (9, 10), "not calibrated"),
    ],
)
def test_missing_inputs_give_a_diagnostic_and_no_targets(rig, camera, tenths, words):
    rig.start(LocatorNode, **DOWN)
    targets = rig.listen("targets", Detection3DArray)
    rig.send("camera_info", camera)
    rig.fly(*tenths)
    rig.boxes("tracks", 1, (500, 400))
    rig.warns(words)
    assert targets == []


def test_a_track_in_the_sky_gives_a_diagnostic_and_no_target(rig):
    rig.start(LocatorNode, mount_pitch_deg=0, ground_z=0)
    targets = rig.listen("targets", Detection3DArray)
    rig.send("camera_info", CAMERA)
    rig.fly(9, 10)
    rig.boxes("tracks", 1, (500, 100))
    rig.warns("horizon")
    assert [len(message.detections) for message in targets] == [0]


def test_pose_and_gimbal_from_tf(rig):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros comes only with a ROS installation")
    rig.start(LocatorNode, **{**DOWN, "mount_pitch_deg": 0}, pose_source="tf", gimbal="tf")
    targets = rig.listen("targets", Detection3DArray)
    gimbal = stamped(TransformStamped(child_frame_id="gimbal_link"), 0, "base_link")
    gimbal.transform.rotation.y = gimbal.transform.rotation.w = 0.5**0.5
    fixed = tf2_ros.StaticTransformBroadcaster(rig.node)
    moving = tf2_ros.TransformBroadcaster(rig.node)
    fixed.sendTransform(gimbal)
    rig.send("camera_info", CAMERA)
    for start in (100, 1):  # as a bag that loops
        for second in range(start, start + 3):
            vehicle = stamped(TransformStamped(child_frame_id="base_link"), second, "map")
            vehicle.transform.translation.x, vehicle.transform.translation.z = float(second), 60.0
            moving.sendTransform(vehicle)
            rig.boxes("tracks", second - 0.5, (750, 400))
        last = start + 1.5
        rig.until(lambda last=last: targets and place(targets[-1]) == (last, -30, 0))


def test_the_example_node_follows_a_target(rig, capfd):
    rig.namespace = "/"
    rig.node = rig.add(rclpy.create_node("root"))
    rig.start(LocatorNode, **DOWN)
    rig.add(runpy.run_path(EXAMPLES / "follow_target.py")["Follower"]())
    rig.send("camera_info", CAMERA)
    rig.fly(9, 10)
    rig.boxes("tracks", 1, (750, 400))
    rig.until(lambda: "car 7 is at 10.0, -30.0 in odom" in capfd.readouterr().err)


@pytest.mark.parametrize("bad", [{"pose_source": "gps"}, {"max_wait": -1}, {"mount_x": "far"}])
def test_bad_parameters_are_refused(rig, bad):
    with pytest.raises(UavError, match=next(iter(bad))):
        rig.start(LocatorNode, **DOWN, **bad)


def test_the_locator_will_not_start_without_a_mount():
    command = [sys.executable, "-m", "uav_tracking.locator"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert result.stderr.startswith("error: state the camera's mount")
