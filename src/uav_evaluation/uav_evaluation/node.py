"""Listens to a replay, and writes its report when the replay ends."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray, LabelInfo

from uav_evaluation import output
from uav_evaluation.report import Rules, build_report
from uav_evaluation.run import Run
from uav_transport.bags import labelled
from uav_transport.bags.reader import Bag
from uav_transport.detections_message import DETECTIONS
from uav_transport.parameters import declare, declare_fields
from uav_transport.qos import LATCHED, LOSSLESS
from uav_transport.replay_log import ANSWER_DEPTH, LOG_TOPIC, REPORT_FILES
from uav_transport.running import run_nodes
from uav_transport.subscription import MatchingSubscription, steady_timer
from uav_vision.files import refuse_overwrite

_CHECK_SECONDS = 0.1
_GRACE_SECONDS = 3.0  # of silence, for messages that are still on their way when the replay ends
_RULES = {
    "protocol": "coco, visdrone or voc",
    "class_map": "FROM=TO pairs that rename classes of either side",
    "shared_classes": "Leave out labelled classes that the detector lacks",
}


class _Spool:
    """Holds answers on disk. Decoding them at once would slow the detector that is being timed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the node)
        self._waiting: list[tuple[Callable[[bytes], None], int]] = []

    def put(self, handler: Callable[[bytes], None], message: bytes, _type_name: str) -> None:
        self._waiting.append((handler, self._file.write(message)))

    def empty(self) -> None:
        self._file.seek(0)
        for handler, size in self._waiting:
            handler(self._file.read(size))
        self._file.seek(0)
        self._waiting.clear()


class EvaluatorNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("evaluator", **options)
        self.outcome: Future[None] = Future()
        self._out = Path(declare(self, "out", "evaluation", "The folder for the report"))
        overwrite = declare(self, "overwrite", False, "Replace a report that is already there")
        for name in REPORT_FILES:
            refuse_overwrite(self._out / name, overwrite)
        self._rules = declare_fields(self, Rules(), _RULES).checked()
        bag = declare(self, "bag", "", "The replayed bag, for pictures of the worst frames")
        self._images = Bag(Path(bag)) if bag else None
        self._image_topic = declare(self, "image_topic", "", "That bag's image topic")
        self._run = run = Run()
        self._progress, self._progressed = -1, 0.0
        self._spool = _Spool()
        self._answers = [
            MatchingSubscription(
                self, topic, [DETECTIONS], partial(self._spool.put, add), ANSWER_DEPTH
            )
            for topic, add in (("detections", run.add_answer), ("tracks", run.add_tracks))
        ]
        # The replay node starts when ground_truth has a subscriber, so that one comes last.
        for kind, topic, callback, qos in (
            (LabelInfo, "labels", run.add_labels, LATCHED),
            (String, LOG_TOPIC, run.add_log, LATCHED),
            (String, labelled.INFO_TOPIC[1:], run.add_info, LATCHED),
            (String, labelled.FRAME_TOPIC[1:], run.add_frame_info, LOSSLESS),
            (Detection2DArray, labelled.TRUTH_TOPIC[1:], run.add_truth, LOSSLESS),
        ):
            self.create_subscription(kind, topic, callback, qos, raw=True)
        steady_timer(self, _CHECK_SECONDS, self._finish_if_due)

    def _finish_if_due(self) -> None:
        run = self._run
        if run.log is None:
            return
        self._spool.empty()
        progress = len(run.truths) + len(run.answers.keys() & run.truths.keys())
        if progress != self._progress:
            self._progress, self._progressed = progress, time.monotonic()
        if run.is_complete() or time.monotonic() - self._progressed > _GRACE_SECONDS:
            report = build_report(run, self._rules)
            output.write_report(report, self._out, self._images, self._image_topic)
            self.outcome.set_result(None)


def main() -> int:
    """Stopped before its report, it has failed."""
    return run_nodes([EvaluatorNode], interrupted_status=130)


if __name__ == "__main__":
    raise SystemExit(main())
