"""Each network's time alone beside its accuracy, as a table and a chart."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
from bench import Bench, header, row
from matplotlib.figure import Figure
from nodes import FULL_HD

from uav_perception.catalogue import choose, model_names
from uav_vision.frames import frame_of
from uav_vision.runtimes.openvino import import_openvino

_ROUNDS, _RUNS = 7, 20
_YARDSTICK = "yolo26n"


def compare_networks(bench: Bench, more: Sequence[str], chart: Path | None) -> None:
    """The shipped models and `more` bundles. One for other classes than the data's has no AP50."""
    frame = frame_of(cv2.imread(str(bench.scene(True, FULL_HD))))
    runs: dict[str, Callable[[], object]] = {}
    ap50: dict[str, float] = {}
    for model in (*model_names(), *more):
        choice = choose("cpu", model)
        spec = choice.bundle.model.input
        letterbox = spec.fixed((spec.width, spec.height)).fit(frame.size)
        request = choice.open().runtime.request(letterbox.canvas)
        letterbox.draw(frame, request.canvas)
        runs[choice.bundle.name] = request.run
        if choice.bundle.model.labels == bench.data.labels:
            ap50[choice.bundle.name] = bench.our_ap50(choice)
    core = import_openvino().Core()
    for name, path in bench.peers.items():
        if path.is_dir():
            compiled = core.compile_model(
                *path.glob("*.xml"), "CPU", {"PERFORMANCE_HINT": "LATENCY"}
            )
            runs[name], ap50[name] = compiled.create_infer_request().infer, bench.peer_ap50(name)

    rounds = [[_milliseconds(run) for run in runs.values()] for _ in range(_ROUNDS)]
    times = dict(zip(runs, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    yardstick = min(ms for name, ms in times.items() if name.startswith(_YARDSTICK))
    header("Network", "AP50", "ms", "Of YOLO26n's best")
    for name, ms in times.items():
        row(name, f"{ap50[name]:.3f}" if name in ap50 else "", f"{ms:.1f}", f"{ms / yardstick:.2f}")
    if chart:
        _draw({name: (times[name], ap50[name]) for name in ap50}, chart)


def _milliseconds(run: Callable[[], object]) -> float:
    run()
    started = time.perf_counter()
    for _ in range(_RUNS):
        run()
    return 1e3 * (time.perf_counter() - started) / _RUNS


def _draw(points: dict[str, tuple[float, float]], chart: Path) -> None:
    """Of a peer's formats, only the fastest."""
    fastest = {
        name.split()[0]: point for name, point in sorted(points.items(), key=lambda x: -x[1][0])
    }
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for name, point in fastest.items():
        axes.scatter(*point, color="tab:blue" if name.startswith("aerial") else "tab:grey")
        axes.annotate(name, point, (6, 3), textcoords="offset points")
    axes.margins(0.35, 0.1)
    axes.set(xlabel="Network time on two CPU cores, ms", ylabel="AP50", xlim=0, ylim=0)
    axes.grid(alpha=0.3)
    figure.savefig(chart, dpi=110)
