"""A report in a few lines, for the terminal."""

from collections.abc import Mapping
from typing import Any

from uav_evaluation.report import PAPER_CONFIDENCE, Report
from uav_transport.replay_log import IN_PROCESS


def format_report(report: Report) -> str:
    total = {**report, "objects": sum(row["objects"] for row in report["classes"].values())}
    rows = [*report["classes"].items(), ("all", total)]
    width = max(len("class"), *(len(name) for name, _ in rows))
    lines = [f"{'class':<{width}}  objects   AP50     AP"]
    lines += [
        f"{name:<{width}}  {row['objects']:7d}  {row['ap50']:.3f}  {row['ap']:.3f}"
        for name, row in rows
    ]
    best = report["best_threshold"]
    lines += [
        f"\n{report['frames_scored']} of {report['frames']} frames scored, "
        f"by the {report['protocol']} protocol.",
        describe_limits(report["detections"]),
        f"At {PAPER_CONFIDENCE}: precision {report['precision']:.3f}, "
        f"recall {report['recall']:.3f}, F1 {report['f1']:.3f}. "
        f"The best threshold is {best['confidence']:.2f}, with F1 {best['f1']:.3f}.",
    ]
    if report["fps"]:
        latency = report["latency_ms"]
        lines.append(
            f"{report['fps']:.1f} frames a second; latency {latency['median']:.1f} ms "
            f"(median), {latency['p95']:.1f} ms (95th percentile). {describe_timing(report)}"
        )
    if live := report["realtime"]:
        lines.append(f"At the camera's pace, {live['dropped']} of {live['frames']} were dropped.")
        if streaming := live["streaming"]:
            lines.append(f"Streaming AP50 {streaming['ap50']:.3f}, AP {streaming['ap']:.3f}.")
    if search := report["rate_search"]:
        lines.append(
            f"It holds {search['highest_rate']:.1f} frames a second with under 5% dropped."
            if search["highest_rate"]
            else "No rate that was tried held with under 5% dropped."
        )
    if tracks := report["tracks"]:
        lines.append(
            f"Tracks: HOTA {tracks['hota']:.3f}, MOTA {tracks['mota']:.3f}, "
            f"IDF1 {tracks['idf1']:.3f}."
        )
    return "\n".join([*lines, *report["notes"]])


def describe_timing(report: Report) -> str:
    if report["mode"] == IN_PROCESS:
        return "Timed in one process, without ROS."
    return "Timed through the ROS nodes."


def describe_limits(limits: Mapping[str, Any]) -> str:
    threshold = "an unknown threshold"
    if limits["confidence"] is not None:
        threshold = f"a threshold of {limits['confidence']:g}"
    elif limits["lowest_score"] is not None:
        threshold += f" (the lowest score is {limits['lowest_score']:.3g})"
    classes = limits["class_filter"]
    kept = "an unknown class filter" if classes is None else "no class filter"
    if classes:
        kept = f"only the classes {', '.join(classes)}"
    return f"The detections were made with {threshold} and {kept}."
