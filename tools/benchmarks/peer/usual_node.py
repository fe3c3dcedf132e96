"""The usual ROS detector: Ultralytics in the image callback, and a message object for each box.

usage: usual_node.py MODEL raw|jpeg CONFIDENCE
"""

import contextlib
import statistics
import sys
from typing import Any

import cv2
import numpy as np
import rclpy
from jobs import SIZE, load
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose


def main(model_path: str, kind: str, confidence: str) -> None:
    model = load(model_path)
    rclpy.init()
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(Detection2DArray, "detections", 10)
    network_ms = []

    def on_image(message: Any) -> None:
        data = np.frombuffer(message.data, np.uint8)
        if kind == "raw":
            image = data.reshape(message.height, message.width, 3)
        else:
            image = cv2.imdecode(data, cv2.IMREAD_COLOR)
        result = model.predict(image, imgsz=SIZE, conf=float(confidence), verbose=False)[0]
        network_ms.append(result.speed["inference"])
        answer = Detection2DArray(header=message.header)
        for left, top, right, bottom, score, label in result.boxes.data.tolist():
            detection, guess = Detection2D(header=message.header), ObjectHypothesisWithPose()
            detection.bbox.center.position.x = (left + right) / 2
            detection.bbox.center.position.y = (top + bottom) / 2
            detection.bbox.size_x, detection.bbox.size_y = right - left, bottom - top
            guess.hypothesis.class_id, guess.hypothesis.score = result.names[int(label)], score
            detection.results.append(guess)
            answer.detections.append(detection)
        publisher.publish(answer)

    node.create_subscription(Image if kind == "raw" else CompressedImage, "image", on_image, 10)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
    print(statistics.mean(network_ms[len(network_ms) // 2 :]))


if __name__ == "__main__":
    main(*sys.argv[1:])
