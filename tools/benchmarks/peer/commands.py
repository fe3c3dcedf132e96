"""Each `uav` command and the peer's way of doing its job, timed from launch to exit."""

import shutil
import sys
from pathlib import Path

import cv2
from bench import HERE, JOB, UAV, Bench, boxes_in, header, model_options, row, seconds
from nodes import FULL_HD
from yolo_layout import write_yolo_data

from uav_data.readers import read_dataset
from uav_vision.tiling import UNTILED

_FOLDER_SIZES = (20, 600)
_VIDEO_FRAMES = 600
_SURVEY_IMAGES = 8
_TRAINING_IMAGES = 64


def compare_commands(bench: Bench, peer: str) -> None:
    out, model = bench.scratch / "out", bench.peers[peer]
    crowded = bench.scene(True, FULL_HD)
    boxes = boxes_in(bench.ours, crowded)
    (confidence,) = bench.peer_thresholds(peer, [(crowded, boxes)])

    def compare(name: str, ours: list[object], theirs: list[object]) -> None:
        times = []
        for command in (ours, theirs):
            times.append(seconds(*command))
            shutil.rmtree(out) if out.is_dir() else out.unlink()
        row(name, *(f"{time:.1f}" for time in times), f"{times[1] / times[0]:.1f}")

    header("Command, s", "Ours", peer, "Times as fast")
    sources = {f"{n} 1080p JPEGs": [_folder(bench, n, FULL_HD)] for n in _FOLDER_SIZES}
    video = _video(crowded)
    sources[f"a 1080p video of {_VIDEO_FRAMES} frames"] = [video, "--no-track"]
    sources["that video, with tracks from ours only"] = [video]
    for name, (source, *more) in sources.items():
        compare(
            f"`uav detect` and `predict`: {name}",
            [*UAV, "detect", source, *more, *model_options(bench.ours), "--out", out],
            [*JOB, "predict", model, source, confidence, out],
        )

    survey, same = _folder(bench, _SURVEY_IMAGES, (3840, 2160)), "yolo26n OpenVINO"
    (confidence,) = bench.peer_thresholds(same, [(crowded, boxes // 4)])
    tiled = ["--tile", "--confidence", confidence, *model_options(bench.same_network)]
    compare(
        f"`uav detect --tile` and SAHI: {_SURVEY_IMAGES} 4K JPEGs, {same} in both",
        [*UAV, "detect", survey, *tiled, "--out", out],
        [*JOB, "tile", bench.peers[same], survey, confidence, UNTILED.tile_overlap, out],
    )

    samples = bench.data.samples
    data = write_yolo_data(samples, samples, bench.data.labels, bench.scratch / "scored")
    compare(
        f"`uav eval` and `val`: {len(samples)} images",
        [*UAV, "eval", bench.val, *model_options(bench.ours), "--out", out],
        [*JOB, "validate", model, data, out],
    )
    compare(
        "`uav bag create` and a script on rosbags: the training set",
        [*UAV, "bag", "create", bench.train, out],
        [*JOB, "bag", bench.train, out],
    )
    some, peer_training = _training_subset(bench), [sys.executable, HERE / "train.py", "yolo26n"]
    compare(
        f"`uav train` and YOLO26n's `train`: an epoch of {_TRAINING_IMAGES} images",
        [*UAV, "train", some, "--epochs", 1, "--set", "validations=1", "--out", out],
        [*peer_training, some, out, "--epochs", 1, "--recipe", "swiftcentre"],
    )


def _folder(bench: Bench, count: int, size: tuple[int, int]) -> Path:
    folder = bench.scratch / f"{count}-images-{size[0]}"
    folder.mkdir()
    samples = bench.data.samples[:: max(1, len(bench.data.samples) // count)]
    for index in range(count):
        pixels = cv2.resize(cv2.imread(str(samples[index % len(samples)].path)), size)
        cv2.imwrite(str(folder / f"{index}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])
    return folder


def _video(image: Path) -> Path:
    """A slow pan across the image."""
    path = image.with_suffix(".mp4")
    width, height = FULL_HD
    pixels = cv2.resize(cv2.imread(str(image)), (width + _VIDEO_FRAMES, height))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, FULL_HD)
    for left in range(_VIDEO_FRAMES):
        writer.write(pixels[:, left : left + width])
    writer.release()
    return path


def _training_subset(bench: Bench) -> Path:
    samples = read_dataset(bench.train).samples
    some = samples[:: len(samples) // _TRAINING_IMAGES][:_TRAINING_IMAGES]
    return write_yolo_data(some, samples[1:9], bench.data.labels, bench.scratch / "subset")
