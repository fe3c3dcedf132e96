"""`uav engine build`"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from uav_perception.catalogue import choose
from uav_perception.commands import options
from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.runtimes import open_runtime
from uav_vision.runtimes.engine_builder import FixedBatch
from uav_vision.runtimes.tensorrt import TensorRtRuntime


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["build"])
    parser.add_argument(
        "--camera",
        type=camera_size,
        action="append",
        metavar="WxH",
        help="the size of a camera's frames; may be repeated (default: the model's own size)",
    )
    parser.add_argument(
        "--tile", action="store_true", help="also build the engine that takes tiles in batches"
    )
    options.add_model_options(parser)


def camera_size(text: str) -> Size:
    sides = re.fullmatch(r"([1-9]\d{0,4})[xX]([1-9]\d{0,4})", text)
    if not sides:
        raise ArgumentTypeError(f"{text!r} is not a size such as 1920x1080")
    return int(sides[1]), int(sides[2])


def run(arguments: Namespace) -> None:
    device, bundle, _ = choose(arguments.device, arguments.model)
    runtime = open_runtime(bundle, device.settings)
    if not isinstance(runtime, TensorRtRuntime):
        raise UavError(f"the device {device.name} needs no engine: only TensorRT does")
    spec = bundle.model.input
    for camera in arguments.camera or [(spec.width, spec.height)]:
        canvas = spec.fit(camera).canvas
        runtime.request(canvas).run()
        print(f"Ready for {camera[0]}x{camera[1]} frames: {runtime.cache.path(canvas)}")
        if arguments.tile:
            try:
                runtime.batch_request(canvas).run()
                print(f"Ready for their tiles: {runtime.batch_cache.path(canvas)}")
            except FixedBatch as reason:
                print(f"Their tiles use the same engine: {reason}")
