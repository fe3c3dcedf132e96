"""The usual ROS detector: Ultralytics in the image callback, and a message object for each box.

usage: peer_node.py MODEL raw|jpeg BOXES
"""

import sys
from typing import Any

import cv2
import numpy as np
import rclpy
from sensor_msgs.msg import CompressedImage, Image
from ultralytics import YOLO
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

SIZE = (384, 640)


def main(model_path: str, kind: str, boxes: str) -> None:
    model = YOLO(model_path, task="detect")
    rclpy.init()
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(Detection2DArray, "detections", 10)

    def on_image(message: Any) -> None:
        data = np.frombuffer(message.data, np.uint8)
        if kind == "raw":
            image = data.reshape(message.height, message.width, 3)
        else:
            image = cv2.imdecode(data, cv2.IMREAD_COLOR)
        result = model.predict(image, imgsz=SIZE, conf=0.0, max_det=int(boxes), verbose=False)[0]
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
    rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
