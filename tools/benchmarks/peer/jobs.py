"""What users do with Ultralytics, SAHI and rosbags today. Each job runs as a process of its own,
and imports only what it needs.

usage: jobs.py JOB ARGUMENT ...
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

SIZE = (384, 640)  # rows and columns
sys.modules["openvino_telemetry"] = None  # it would report each import over the network


def load(model_path: str) -> Any:
    import torch
    from ultralytics import YOLO

    model = YOLO(model_path, task="detect")
    if model_path.endswith(".pt"):  # Ultralytics would leave one core idle
        cores = len(os.sched_getaffinity(0))
        model.add_callback("on_predict_start", lambda _: torch.set_num_threads(cores))
    return model


def export(weights: str, data: str) -> None:
    """OpenVINO in its own choice of float and in INT8, and ONNX for `uav import`."""
    common = {"imgsz": SIZE, **({"nms": False} if "26" in Path(weights).name else {})}
    load(weights).export(format="openvino", **common)
    load(weights).export(format="openvino", int8=True, data=data, **common)
    load(weights).export(format="onnx", opset=13, simplify=False, **common)


def ap50(model_path: str, dataset: str) -> None:
    """By the scorer that our own figures come from."""
    from uav_data.readers import read_dataset
    from uav_evaluation.metrics import ScoredFrame, score
    from uav_vision.detections import Detections

    model, data, frames = load(model_path), read_dataset(Path(dataset)), []
    for sample in data.samples:
        result = model.predict(sample.path, imgsz=SIZE, conf=0.001, verbose=False)[0]
        rows = result.boxes.data.double().numpy()
        found = Detections(rows[:, :4], rows[:, 4], rows[:, 5])
        frames.append(ScoredFrame((sample.width, sample.height), sample.truth, found))
    print(score(frames, data.labels).ap50)


def thresholds(model_path: str, images_and_counts: str) -> None:
    """For each image, the confidence at which the model gives that many boxes."""
    model, found = load(model_path), []
    for image, count in json.loads(images_and_counts):
        result = model.predict(image, imgsz=SIZE, conf=1e-5, verbose=False)[0]
        scores = [1.0, *sorted(result.boxes.conf.tolist(), reverse=True), *[0.0] * (count + 1)]
        found.append((scores[count] + scores[count + 1]) / 2)
    print(json.dumps(found))


def predict(model_path: str, source: str, confidence: str, out: str) -> None:
    settings = {"imgsz": SIZE, "conf": float(confidence), "stream": True, "verbose": False}
    with Path(out).open("w") as file:  # quicker than its `save_txt`
        for result in load(model_path).predict(source, **settings):
            print(result.boxes.data.tolist(), file=file)


def tile(model_path: str, folder: str, confidence: str, overlap: str, out: str) -> None:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model=load(model_path), confidence_threshold=float(confidence), device="cpu"
    )
    model.image_size = SIZE
    with Path(out).open("w") as file:
        for image in sorted(Path(folder).iterdir()):
            result = get_sliced_prediction(
                str(image), model, *SIZE, float(overlap), float(overlap), verbose=0
            )
            print(result.to_coco_annotations(), file=file)


def validate(model_path: str, data: str, out: str) -> None:
    """With its charts, since `uav eval` draws some too."""
    load(model_path).val(data=data, conf=0.01, project=out, device="cpu")


def bag(dataset: str, out: str) -> None:
    """A VisDrone split as a bag, with the JPEGs unchanged and a message object for each box."""
    import array

    from rclpy.serialization import serialize_message
    from rosbags.rosbag2 import Writer
    from sensor_msgs.msg import CompressedImage
    from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

    with Writer(out, version=8) as writer:
        images, labels = (
            writer.add_connection(topic, kind, msgdef="string placeholder", rihs01="RIHS01_")
            for topic, kind in (
                ("/image", "sensor_msgs/msg/CompressedImage"),
                ("/labels", "vision_msgs/msg/Detection2DArray"),
            )
        )
        for second, path in enumerate(sorted(Path(dataset, "images").iterdir()), 1):
            image = CompressedImage(format="jpeg", data=array.array("B", path.read_bytes()))
            image.header.stamp.sec = second
            truth = Detection2DArray(header=image.header)
            for row in Path(dataset, "annotations", f"{path.stem}.txt").read_text().split():
                left, top, width, height, score, label = map(float, row.split(",")[:6])
                detection, guess = Detection2D(header=image.header), ObjectHypothesisWithPose()
                detection.bbox.center.position.x = left + width / 2
                detection.bbox.center.position.y = top + height / 2
                detection.bbox.size_x, detection.bbox.size_y = width, height
                guess.hypothesis.class_id, guess.hypothesis.score = f"{label:g}", score
                detection.results.append(guess)
                truth.detections.append(detection)
            writer.write(images, second * 10**9, serialize_message(image))
            writer.write(labels, second * 10**9, serialize_message(truth))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
