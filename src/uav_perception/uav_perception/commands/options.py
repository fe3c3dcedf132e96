"""The options that mean the same on every command."""

from argparse import ArgumentParser, Namespace

from uav_perception.devices import AUTO, device_names
from uav_vision.tiling import DESCRIPTIONS, UNTILED, Tiling


def add_model_options(parser: ArgumentParser) -> None:
    devices = ", ".join(device_names())
    parser.add_argument(
        "--device", default=AUTO, help=f"{AUTO} (default), {devices}, or a profile's file"
    )
    parser.add_argument(
        "--model", default="", help="a shipped model or a bundle's folder (default: the device's)"
    )


def add_tiling(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("tiling, for 4K and survey images").add_argument
    add("--tile", action="store_true", help=DESCRIPTIONS["tile"].lower())
    for name, kind, metavar in (("tile_size", int, "PIXELS"), ("tile_overlap", float, "SHARE")):
        text = f"{DESCRIPTIONS[name].lower()} (default: %(default)s)"
        add("--" + name.replace("_", "-"), type=kind, metavar=metavar, help=text)
    parser.set_defaults(**UNTILED._asdict())


def tiling(arguments: Namespace) -> Tiling:
    return Tiling._make(getattr(arguments, name) for name in Tiling._fields)


def add_input_options(parser: ArgumentParser) -> None:
    parser.add_argument("--split", help="one split of a dataset: train, val or test")
    add_image_topic(parser)


def add_image_topic(parser: ArgumentParser) -> None:
    parser.add_argument("--image-topic", default="", help="a bag's image topic, if it has several")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
