"""The locator node: tracks and the vehicle's pose in, targets on the ground out."""

import functools
from concurrent.futures import Future
from typing import Any, Dict, List, Optional

from rclpy.node import Node
from std_msgs.msg import String
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from uav_tracking.markers import target_markers
from uav_tracking.stage import DEPTH, Stage
from uav_tracking.transforms import Transforms
from uav_transport.cdr import Header
from uav_transport.detections_message import DetectionsMessage
from uav_transport.image_message import IMAGE_TYPES, decode_image
from uav_transport.json_message import encode_json
from uav_transport.parameters import declare, declare_fields
from uav_transport.readings import Readings
from uav_transport.running import run_nodes
from uav_transport.subscription import MatchingSubscription
from uav_transport.targets_message import encode_targets
from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.locating.geography import feature_collection
from uav_vision.locating.ground import Targets, Uncertainty
from uav_vision.locating.history import Unavailable
from uav_vision.locating.locator import Locator
from uav_vision.locating.settings import Settings

_READING_DEPTH = 200
_DESCRIPTIONS = {
    "mount_roll_deg": "The camera's roll on the vehicle or gimbal",
    "mount_pitch_deg": "0 if the camera looks ahead, 90 if it looks straight down",
    "mount_yaw_deg": "The camera's yaw, positive to the left",
    "mount_x": "Metres that the camera is ahead of the vehicle's origin",
    "mount_y": "Metres that the camera is to the left of it",
    "mount_z": "Metres that the camera is above it",
    "gimbal": "none, body, heading, world, mavros or tf",
    "height_source": "ground_z, relative_altitude or range",
    "ground_z": "The ground's z in the world frame",
    "time_offset": "Seconds added to an image's stamp to get its exposure",
    "max_gap": "The most seconds between two poses that are interpolated",
    "position_sigma": "Standard deviation of the vehicle's position, in metres",
    "height_sigma": "Standard deviation of the height above a target, in metres",
    "tilt_sigma_deg": "Standard deviation of the camera's roll and pitch",
    "heading_sigma_deg": "Standard deviation of the camera's heading",
    "time_sigma": "Standard deviation of an image's stamp, in seconds",
}


class LocatorNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("locator", **options)
        self.outcome: Future[None] = Future()
        self._locator = Locator(
            declare_fields(self, Settings(), _DESCRIPTIONS),
            declare_fields(self, Uncertainty(), _DESCRIPTIONS),
        )
        world = declare(self, "world_frame", "map", "The world frame, if the pose names none")
        self._readings = Readings(self._locator, world)
        self._transforms = self._listen_to_tf(world)
        self._last_stamp = 0
        self._refusals: Dict[str, str] = {}
        self._inputs = {name: self._subscribe(name) for name in self._readings.types}
        self._image_size: Optional[Size] = None
        self._measured_cameras: List[Any] = []
        self._images: Optional[MatchingSubscription] = None
        self._measure_image()

        self._targets = self.create_publisher(Detection3DArray, "targets", DEPTH)
        self._geojson = self.create_publisher(String, "targets/geojson", DEPTH)
        self._markers = self.create_publisher(MarkerArray, "markers", 1)
        max_wait = declare(self, "max_wait", 0.5, "Seconds that tracks wait for a late pose")
        if not 0 <= max_wait <= 10:
            raise UavError(f"max_wait must be from 0 to 10 seconds, not {max_wait}")
        self._stage = Stage(self, "tracks", self._locate, max_wait)

    def _listen_to_tf(self, world: str) -> List[Transforms]:
        source = declare(self, "pose_source", "topic", "topic or tf")
        base = declare(self, "base_frame", "base_link", "The vehicle's frame in TF")
        gimbal = declare(self, "gimbal_frame", "gimbal_link", "The gimbal's moving frame in TF")
        if source not in ("topic", "tf"):
            raise UavError(f"pose_source must be topic or tf, not {source!r}")
        locator = self._locator
        if source == "tf":
            locator.vehicle = Transforms(self, world, base)
            del self._readings.types["pose"]
        if locator.settings.gimbal == "tf":
            locator.gimbal = Transforms(self, base, gimbal)
        return [each for each in (locator.vehicle, locator.gimbal) if isinstance(each, Transforms)]

    def _subscribe(self, name: str) -> MatchingSubscription:
        topic = declare(self, f"{name}_topic", name, f"Where the {name} is published")
        callback = functools.partial(self._read, name)
        types = self._readings.types[name]
        return MatchingSubscription(self, topic, types, callback, _READING_DEPTH)

    def _read(self, name: str, message: bytes, type_name: str) -> None:
        before = self._locator.lens
        try:
            self._readings.add(message, type_name)
            self._refusals[name] = ""
        except UavError as error:
            self._refusals[name] = f"the {name} was refused: {error}"
        after = self._locator.lens
        if before and after and before.size != after.size:
            self._measure_image()
        self._stage.retry()

    def _measure_image(self) -> None:
        """Boxes do not tell the size of their image, so take one image to learn it."""
        self._image_size = None
        self._images = self._images or MatchingSubscription(
            self, "image", IMAGE_TYPES, self._see, 1, suffixes=["/compressed"]
        )

    def _see(self, message: bytes, type_name: str) -> None:
        try:
            self._image_size = decode_image(message, type_name)[1].size
        except UavError as error:
            self._stage.warn(f"skipped an image: {error}")
            return
        self._measured_cameras = self._cameras()
        if self._images:
            self._images.close()
        self._images = None

    def _locate(self, message: DetectionsMessage, overdue: bool) -> bool:
        (stamp, _), found, labels = message
        if stamp < self._last_stamp:
            for transforms in self._transforms:
                transforms.clear()
        self._last_stamp = stamp
        cameras = self._cameras()
        if any(camera not in self._measured_cameras for camera in cameras) and not self._images:
            self._measure_image()  # a camera that restarts may do so in another size
        try:
            if self._images and cameras:
                raise Unavailable(f"the image's size is unknown: {self._images.why_silent()}")
            targets = self._locator.locate(stamp, found, self._image_size)
        except Unavailable as error:
            if not overdue:
                return False
            raise UavError("; ".join([str(error), *self._input_problems()])) from error
        missed = len(found) - len(targets.objects)
        if missed:
            self._stage.counts["without_ground"] += missed
            self._stage.warn(f"{missed} tracks lie near or above the horizon, or outside the lens")
        header = Header(stamp, self._readings.world_frame)
        self._targets.publish(encode_targets(header, targets, labels))
        if self._markers.get_subscription_count():
            self._markers.publish(target_markers(header, targets, labels))
        if self._geojson.get_subscription_count():
            self._publish_geojson(message, targets)
        return True

    def _cameras(self) -> List[Any]:
        topic = self.resolve_topic_name("image")
        return [
            publisher.endpoint_gid
            for name in (topic, f"{topic}/compressed")
            for publisher in self.get_publishers_info_by_topic(name)
        ]

    def _input_problems(self) -> List[str]:
        names = [name for name in self._inputs if name != "fix"]
        return list(filter(None, map(self._problem, names)))

    def _problem(self, name: str) -> str:
        return self._refusals[name] if name in self._refusals else self._inputs[name].why_silent()

    def _publish_geojson(self, message: DetectionsMessage, targets: Targets) -> None:
        stamp = message.header.stamp
        try:
            places = self._locator.places(stamp, targets)
        except Unavailable as error:
            self._stage.warn(f"no GeoJSON: {self._problem('fix') or error}")
            return
        self._geojson.publish(
            encode_json(feature_collection(stamp, targets, places, message.labels))
        )


def main() -> int:
    return run_nodes([LocatorNode], sends_images=False)


if __name__ == "__main__":
    raise SystemExit(main())
