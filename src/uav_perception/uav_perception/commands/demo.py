"""`uav demo`"""

import itertools
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from uav_data.annotated import annotated_video
from uav_data.bags import create_flight_bag
from uav_data.flight import Flight
from uav_data.results import ImageResult
from uav_evaluation.offline import check_classes, read_labels
from uav_perception.catalogue import choose
from uav_perception.commands import options
from uav_perception.commands.inputs import as_bag, bag_rate
from uav_perception.plans.evaluation import evaluate_plan, is_labelled, replay_plan
from uav_perception.processes import run_plan
from uav_replay.recording import DETECTIONS_TOPIC, RECORDED_LOG_TOPIC
from uav_transport.bags.labelled import find_image_topic
from uav_transport.bags.reader import Bag
from uav_transport.cdr import read_header
from uav_transport.detections_message import decode_detections
from uav_transport.image_message import decode_image
from uav_transport.replay_log import decode_log
from uav_vision.errors import UavError
from uav_vision.files import refuse_overwrite
from uav_vision.model import ModelSpec

_FALLBACK_RATE = 10.0


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, nargs="?", help="a video, folder, dataset or bag")
    parser.add_argument("--out", type=Path, help="default: the first free runs/demo-N")
    parser.add_argument("--flight", type=Path, help="where to keep the generated flight's bag")
    options.add_model_options(parser)
    options.add_input_options(parser)


def run(arguments: Namespace) -> None:
    numbered = (Path("runs", f"demo-{number}") for number in itertools.count(1))
    out = arguments.out or next(folder for folder in numbered if not folder.exists())
    refuse_overwrite(out)
    choice = choose(arguments.device, arguments.model)
    source = arguments.input
    if source is None:
        source = arguments.flight or out / "flight"
        if not source.exists():
            create_flight_bag(Flight(), source)
        print(f"Replaying the generated flight in {source}", flush=True)
    with as_bag(source, arguments.split) as bag, tempfile.TemporaryDirectory() as scratch:
        record, topic = Path(scratch, "detections"), find_image_topic(bag, arguments.image_topic)
        obstacle = _why_no_score(bag, choice.bundle.model)
        if not obstacle:
            run_plan(evaluate_plan(choice, bag, out, topic, record=record, input_name=str(source)))
        else:
            run_plan(replay_plan(choice, bag, topic, record))
            log = decode_log(next(Bag(record).messages([RECORDED_LOG_TOPIC])).data)
            speed = f"{log.fps():.1f} frames a second" if log.fps() else "too few to time"
            print(f"{len(log.frames)} frames, {speed}. There is no score: {obstacle}")
        _draw(bag, topic, Bag(record), choice.bundle.model, out / "annotated.mp4")
    print(f"Wrote {out / 'annotated.mp4'}")


def _why_no_score(bag: Bag, model: ModelSpec) -> str:
    if not is_labelled(bag):
        return "the frames have no labels."
    try:
        check_classes(read_labels(bag), [model.labels], "", shared_only=True)
    except UavError as error:
        return f"{error}, in `uav eval`."
    return ""


def _draw(bag: Bag, topic: str, recording: Bag, model: ModelSpec, video: Path) -> None:
    """What the detector published, at the threshold that it would fly with."""
    answers = {}
    for message in recording.messages([DETECTIONS_TOPIC]):
        answer = decode_detections(message.data)
        found = answer.relabelled(model.labels)
        answers[answer.header.stamp] = found[found.scores >= model.thresholds.confidence]
    type_name = bag.topics[topic].type_name
    rate = bag_rate(bag, topic) or _FALLBACK_RATE
    with annotated_video(video, model.labels, rate) as draw:
        for message in bag.messages([topic]):
            stamp = read_header(message.data).stamp
            if stamp in answers:
                frame = decode_image(message.data, type_name)[1]
                draw(ImageResult("", "", frame.size, answers[stamp]), frame.bgr())
