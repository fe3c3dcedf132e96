"""Every network trains, exports, and finds in OpenVINO the boxes that it finds in torch."""

import numpy as np
import pytest
import torch

from uav_training.batch import Batch, network_input
from uav_training.export import export_onnx
from uav_training.networks import NETWORKS, TEACHER, build_network
from uav_training.optimizer import create_optimizers
from uav_training.recipe import Recipe
from uav_training.validation import TorchRuntime
from uav_training.world import World
from uav_vision.detector import Detector
from uav_vision.frames import Frame
from uav_vision.letterbox import InputSpec
from uav_vision.model import ModelSpec, Thresholds
from uav_vision.runtimes.openvino import OpenVinoRuntime

QUICK = (
    "swiftcentre",
    "yolo-rtuav",
    "yolov4-tiny",
    "centernet-resnet18",
    "centernet-triplet-resnet18",
)
LABELS = ("car", "person")


def take_a_step(network, recipe, images):
    batch = Batch(
        torch.from_numpy(images),
        torch.tensor([[4.0, 6, 20, 18], [30, 20, 90, 60]]),
        torch.tensor([0, 1]),
        torch.tensor([0, 0]),
        torch.zeros(images[:, ::4, ::4, 0].shape, dtype=torch.bool),
    )
    network.to(memory_format=torch.channels_last).train()
    optimizers = create_optimizers(network, recipe)
    with torch.autocast("cpu", torch.bfloat16, World(torch.device("cpu")).has_bfloat16):
        outputs = network(network_input(batch.images))
    sum(network.loss([output.float() for output in outputs], batch).values()).backward()
    assert all(p.grad is not None for p in network.parameters()), "DDP allows no unused parameter"
    assert torch.nn.utils.clip_grad_norm_(network.parameters(), 1).isfinite()
    first = next(network.parameters())
    before = first.clone()
    for optimizer in optimizers:
        optimizer.step()
    assert not torch.equal(first, before)
    network.zero_grad()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=() if n in QUICK else pytest.mark.slow)
        for n in NETWORKS
        if n != TEACHER
    ],
)
def test_trains_exports_and_finds_the_same_boxes(name, tmp_path):
    torch.manual_seed(0)
    # On the large backbones, one step of Muon would take longer than all the rest.
    optimizer = "muon" if name in QUICK else "sgd"
    recipe = Recipe(network=name, steps=1, anchors="paper", optimizer=optimizer, learning_rate=1e-4)
    network = build_network(name, len(LABELS), NETWORKS[name].options(recipe, np.empty((0, 2))))
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for layer in norms:
        layer.momentum = 1.0  # one step's statistics must do, or the maps would be flat
    width, height = (256, 128) if network.multiple > 32 else (160, 96)
    # With fewer, the hourglass's innermost batch norms see so few cells that gradients explode.
    count = 4 if network.multiple > 32 else 1
    images = np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)
    take_a_step(network, recipe, images)
    for layer in norms:
        layer.running_var.clamp_(min=0.1)  # the hourglass's innermost ones saw few cells

    graph = tmp_path / "model.onnx"
    export_onnx(network, InputSpec(128, 128, network.multiple, "aspect"), graph)
    runtimes = TorchRuntime(network), OpenVinoRuntime(graph, target="CPU", precision="fp32")
    spec = InputSpec(width, height, network.multiple, "letterbox")
    model = ModelSpec(LABELS, spec, network.head(), Thresholds(0.001, max_detections=10_000))
    frame = Frame(images[0], (width, height))
    found = [Detector(model, runtime).detect(frame).detections for runtime in runtimes]
    graph.unlink()  # up to 800 MB, which pytest would keep

    # Scores so close that rounding reorders them may change which weak boxes survive.
    for own, other in (found, found[::-1]):
        best = own.best(20)
        assert len(best) == 20
        same = (
            (np.abs(best.boxes[:, None] - other.boxes).max(axis=2) < 0.05)
            & (np.abs(best.scores[:, None] - other.scores) < 1e-3)
            & (best.classes[:, None] == other.classes)
        )
        assert same.any(axis=1).all()
