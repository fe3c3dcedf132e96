"""Publishes `image` and `camera_info`, on a thread of its own so that capture never waits."""

from concurrent.futures import Future
from typing import Any, Optional, Tuple

from sensor_msgs.msg import CameraInfo, Image

from uav_camera.calibration import Calibration
from uav_transport.cdr import Header
from uav_transport.image_message import encode_bgr
from uav_transport.running import end_with
from uav_vision.errors import UavError
from uav_vision.frames import Frame, Size
from uav_vision.pipeline import LivePipeline


class Outputs:
    def __init__(self, node: Any, calibration: Optional[Calibration]) -> None:
        self._node, self._calibration = node, calibration
        self._images = node.create_publisher(Image, "image", 1)
        self._infos = node.create_publisher(CameraInfo, "camera_info", 10)
        self._info = CameraInfo()
        self.problem = ""  # why the calibration is not in use
        self.images_sent = 0
        self._pipeline = LivePipeline(self._publish, self._published, 1)

    def offer(self, header: Header, frame: Frame) -> int:
        """Returns how many older frames this one pushed out."""
        return self._pipeline.offer((header, frame))

    def has_listener(self) -> bool:
        return bool(self._images.get_subscription_count())

    def close(self) -> None:
        self._pipeline.close()

    def _publish(self, item: Tuple[Header, Frame]) -> None:
        header, frame = item
        if (self._info.width, self._info.height) != frame.size:
            self._info = self._describe(frame.size)
        if self._infos.get_subscription_count():
            stamp = self._info.header.stamp
            stamp.sec, stamp.nanosec = divmod(header.stamp, 1_000_000_000)
            self._info.header.frame_id = header.frame_id
            self._infos.publish(self._info)
        if self.has_listener():
            self._images.publish(encode_bgr(header, frame.bgr()))
            self.images_sent += 1

    def _published(self, _item: Any, outcome: "Future[None]") -> None:
        error = outcome.exception()
        if error:
            end_with(self._node, error)

    def _describe(self, size: Size) -> Any:
        """Matrices of zeros are how ROS says "uncalibrated"."""
        info = CameraInfo(width=size[0], height=size[1])
        self.problem = ""
        if self._calibration:
            try:
                fitted = self._calibration.resized(size)
            except UavError as error:
                self.problem = str(error)
            else:
                info.distortion_model = fitted.model
                info.d, info.k, info.r, info.p = (
                    matrix.ravel().tolist() for matrix in (fitted.d, fitted.k, fitted.r, fitted.p)
                )
        return info
