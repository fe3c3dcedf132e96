"""Our 8-bit conversions against the real cv_bridge, which Debian builds for its own Python."""

import subprocess

import numpy as np
import pytest

from uav_transport.encodings import raw_frame

PYTHON = ["/usr/bin/python3", "-I"]
WIDTH, HEIGHT = 22, 14
CHANNELS = {
    **dict.fromkeys(["mono8", "bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg8"], 1),
    **dict.fromkeys(["bgr8", "rgb8"], 3),
    **dict.fromkeys(["bgra8", "rgba8"], 4),
    "yuv422": 2,
}
UNCOLOURED = {"8UC1": 1, "8UC3": 3, "8UC4": 4}  # cv_bridge only passes these through
CONVERT = """
import sys, types, cv_bridge, numpy as np
converted = {}
for encoding, pixels in np.load(sys.argv[1]).items():
    height, width, channels = pixels.shape
    message = types.SimpleNamespace(
        height=height, width=width, step=width * channels,
        encoding=encoding, is_bigendian=0, data=pixels.tobytes(),
    )
    wanted = "passthrough" if encoding.startswith("8UC") else "bgr8"
    converted[encoding] = cv_bridge.CvBridge().imgmsg_to_cv2(message, wanted)
np.savez(sys.argv[2], **converted)
"""
NOISE = {
    encoding: np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, channels), np.uint8)
    for encoding, channels in {**CHANNELS, **UNCOLOURED}.items()
}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    if subprocess.run(["env", *PYTHON, "-c", "import cv_bridge"], env={}).returncode:
        pytest.skip("needs Debian's python3-cv-bridge")
    files = [tmp_path_factory.mktemp("cv_bridge") / name for name in ("in.npz", "out.npz")]
    np.savez(files[0], **NOISE)
    subprocess.run([*PYTHON, "-c", CONVERT, *files], env={}, check=True)
    return dict(np.load(files[1]))


@pytest.mark.parametrize("padding", [0, 1, 10])
@pytest.mark.parametrize("encoding", NOISE)
def test_8_bit_pixels_are_cv_bridges(theirs, encoding, padding):
    """This cv_bridge ignores `step`, so only we are given the padding."""
    rows = np.pad(NOISE[encoding].reshape(HEIGHT, -1), ((0, 0), (0, padding)), constant_values=255)
    ours = raw_frame(rows.tobytes(), encoding, (WIDTH, HEIGHT), rows.shape[1]).bgr()
    expected = np.atleast_3d(theirs[encoding])[..., :3]
    np.testing.assert_array_equal(ours, np.broadcast_to(expected, ours.shape))
