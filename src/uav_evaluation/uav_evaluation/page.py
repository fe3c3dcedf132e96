"""report.html: one file, with no scripts and no links to others."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from uav_evaluation import charts
from uav_evaluation.markup import Markup, document, figure, section, table, tag
from uav_evaluation.metrics import RECALLS
from uav_evaluation.protocols import PROTOCOLS
from uav_evaluation.report import PAPER_CONFIDENCE, Report
from uav_evaluation.summary import describe_limits, describe_timing
from uav_transport.replay_log import IN_PROCESS
from uav_vision.frames import Size

_BOX_COLOURS = {"ignored": "#9aa0a6", "found": "#35d07f", "false": "#ffd60a", "missed": "#ff3b5c"}
_PERCENTILES = ("median", "p95", "p99", "max")


class Picture(NamedTuple):
    size: Size  # of the source image
    jpeg: bytes


def report_page(report: Report, pictures: Mapping[int, Picture]) -> str:
    setup, protocol = report["setup"], report["protocol"]
    return document(
        f"{setup.get('model', {}).get('name', 'Detections')} on {setup.get('input', 'a replay')}",
        tag(
            "p",
            f"{report['frames_scored']} of {report['frames']} frames scored by the ",
            tag("b", protocol),
            f" protocol: {PROTOCOLS[protocol].description}. ",
            describe_limits(report["detections"]),
        ),
        *(tag("p", note, class_="note") for note in report["notes"]),
        _headline(report),
        tag(
            "main",
            *_accuracy(report),
            *_timing(report),
            *_tracks(report["tracks"]),
            _confusion(report),
            _worst_frames(report, pictures),
            section("Setup", tag("dl", *_facts(setup)), wide=True),
        ),
    )


def _headline(report: Report) -> Markup:
    tiles = {
        "AP50": figure(report["ap50"]),
        "AP75": figure(report["ap75"]),
        "AP": figure(report["ap"]),
        "best F1": figure(report["best_threshold"]["f1"]),
        "frames a second": figure(report["fps"], 1),
        "median latency, ms": figure(report["latency_ms"].get("median"), 1),
    }
    return tag("div", *(tag("div", tag("b", v), k) for k, v in tiles.items()), class_="tiles")


def _accuracy(report: Report) -> Iterator[Markup]:
    def groups(kind: str, rows: Mapping[str, Any]) -> Markup:
        return table(
            [kind, "objects", "AP50", "AP75", "AP"],
            (
                [name, row["objects"], *(figure(row[key]) for key in ("ap50", "ap75", "ap"))]
                for name, row in rows.items()
            ),
        )

    curves = {name: np.column_stack([RECALLS, curve]) for name, curve in report["curves"].items()}
    yield section(
        "Precision and recall at IoU 0.5", charts.line_chart(curves, "recall", "precision")
    )
    yield section("By class", groups("class", report["classes"]))

    best, points = report["best_threshold"], np.array(report["thresholds"])
    points = points[(points[:, 1] > 0) | (points[:, 0] == 0)]  # with no boxes there is no precision
    lines = {name: points[:, [0, i]] for i, name in enumerate(("precision", "recall", "F1"), 1)}
    rows = {f"{best['confidence']:.2f} (best)": best, f"{PAPER_CONFIDENCE} (papers)": report}
    yield section("Threshold", charts.line_chart(lines, "threshold", "all classes, IoU 0.5"))
    recalls = report["average_recall"]
    yield section(
        "By size and threshold",
        groups("size", report["sizes"]),
        tag("p", "Small is up to 32² pixels and large from 96², scored by COCO's rules."),
        table(
            ["threshold", *lines],
            ([name, *(figure(row[key.lower()]) for key in lines)] for name, row in rows.items()),
        ),
        table(["detections", *recalls], [["AR", *map(figure, recalls.values())]])
        if recalls
        else "",
    )


def _timing(report: Report) -> Iterator[Markup]:
    live, search = report["realtime"], report["rate_search"]
    if report["latency_ms"] and report["mode"] in ("lockstep", IN_PROCESS):
        yield section("Latency in lock step", tag("p", describe_timing(report)), *_latency(report))
    if live:
        rows = {
            "camera, frames a second": figure(live["rate"], 1),
            "answers a second": figure(live["fps"], 1),
            "dropped": f"{live['dropped']} of {live['frames']}",
            "frame age, median ms": figure(live["frame_age_ms"].get("median"), 1),
            "frame age, p95 ms": figure(live["frame_age_ms"].get("p95"), 1),
            **{f"streaming {k.upper()}": figure(v) for k, v in (live["streaming"] or {}).items()},
        }
        yield section("At the camera's pace", table(["figure", "value"], rows.items()))
        if live["latency_ms"]:
            yield section("Latency at the camera's pace", *_latency(live))
    if search:
        trials = sorted((trial["rate"], trial["lost"]) for trial in search["trials"])
        yield section(
            f"Highest rate with under 5% dropped: {figure(search['highest_rate'], 1)}",
            table(["frames a second", "lost"], ([figure(r, 1), f"{x:.1%}"] for r, x in trials)),
        )


def _latency(timing: Mapping[str, Any]) -> list[Markup]:
    rows = {**timing["stages_ms"], "end to end": timing["latency_ms"]}
    cells = ([name, *(figure(row[key], 1) for key in _PERCENTILES)] for name, row in rows.items())
    return [charts.latency_chart(rows), table(["ms", *_PERCENTILES], cells)]


def _tracks(tracks: Mapping[str, Any] | None) -> Iterator[Markup]:
    if tracks:
        names = {"hota": "HOTA", "detection_accuracy": "DetA", "association_accuracy": "AssA"}
        names |= {"mota": "MOTA", "idf1": "IDF1"}
        rows = [[name, figure(tracks[key])] for key, name in names.items()]
        rows.append(["identity switches", tracks["id_switches"]])
        yield section(f"Tracks, on {tracks['frames']} frames", table(["figure", "value"], rows))


def _confusion(report: Report) -> Markup:
    labels, counts = report["confusion"]["labels"], np.array(report["confusion"]["counts"])
    used = [*np.flatnonzero((counts + counts.T).any(axis=0)[:-1]), len(labels)]
    names, counts = [labels[index] for index in used[:-1]], counts[np.ix_(used, used)]
    shades = 0.6 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows = [
        [
            name,
            *(
                tag("span", count or "·", style=f"background:rgba(31,119,180,{shade:.2f})")
                for count, shade in zip(counts[row], shades[row], strict=True)
            ),
        ]
        for row, name in enumerate([*names, "(false box)"])
    ]
    return section(
        "Confusion",
        tag("p", "Rows are labels and columns are detections, at IoU 0.5 and the best threshold."),
        table(["", *names, "(missed)"], rows),
        wide=True,
    )


def _worst_frames(report: Report, pictures: Mapping[int, Picture]) -> Markup:
    frames = [_frame(frame, pictures.get(frame["stamp"])) for frame in report["worst_frames"]]
    return section(
        "Worst frames, at the best threshold",
        charts.legend(_BOX_COLOURS) if frames else tag("p", "No frame has a mistake."),
        tag("div", *frames, class_="frames"),
        wide=True,
    )


def _frame(frame: Mapping[str, Any], picture: Picture | None) -> Markup:
    corners = [box[2:4] for kind in _BOX_COLOURS for box in frame[kind]]
    width, height = picture.size if picture else frame["size"] or np.max(corners, axis=0)
    layers = []
    if picture:
        address = f"data:image/jpeg;base64,{base64.b64encode(picture.jpeg).decode()}"
        layers.append(tag("image", href=address, width=width, height=height))
    for kind, colour in _BOX_COLOURS.items():
        boxes = (
            tag(
                "rect",
                tag("title", " ".join([kind, *label])),
                x=left,
                y=top,
                width=round(right - left, 1),
                height=round(bottom - top, 1),
            )
            for left, top, right, bottom, *label in frame[kind]
        )
        layers.append(tag("g", *boxes, class_=kind, stroke=colour))
    counts = ", ".join(f"{len(frame[kind])} {kind}" for kind in ("missed", "false", "found"))
    return tag(
        "figure",
        tag("svg", *layers, viewBox=f"0 0 {width} {height}", role="img", aria_label=frame["name"]),
        tag("figcaption", f"{frame['name']}: {counts}"),
    )


def _facts(facts: Mapping[str, Any], prefix: str = "") -> Iterator[Markup]:
    for key, value in facts.items():
        name = f"{prefix}{key}".replace("_", " ")
        if isinstance(value, dict):
            yield from _facts(value, f"{name}: ")
        elif value not in (None, "", []):
            yield tag("dt", name)
            yield tag("dd", ", ".join(map(str, value)) if isinstance(value, list) else value)
