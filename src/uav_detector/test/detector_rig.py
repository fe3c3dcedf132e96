"""A detector node in a process of its own, and a node that talks to it over real DDS."""

import contextlib
import subprocess
import sys
import time
from collections import Counter

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from vision_msgs.msg import Detection2DArray, LabelInfo

from uav_perception.catalogue import choose
from uav_transport.cdr import Header
from uav_transport.qos import LATCHED

PATIENCE = 60


def command(*parameters, prelude=""):
    """`prelude` is Python that runs in the node's process first."""
    settings = [f"model:={choose('cpu').bundle.folder}", *parameters]
    words = [word for setting in settings for word in ("-p", setting)]
    script = f"{prelude}\nfrom uav_detector.node import main\nraise SystemExit(main())"
    return [sys.executable, "-c", script, "--ros-args", "-r", "__ns:=/rig", *words]


class Rig:
    def __init__(self, node, words):
        self.node, self.stamp = node, 10**9
        self.executor = SingleThreadedExecutor(context=node.context)
        self.executor.add_node(node)
        self.answers, self.labels, self.statuses = [], [], []
        node.create_subscription(Detection2DArray, "detections", self.answers.append, 100)
        node.create_subscription(LabelInfo, "labels", self.labels.append, LATCHED)
        node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda m: self.statuses.extend(m.status), 10
        )
        self.process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)

    def until(self, condition, meanwhile=lambda: None):
        deadline, again = time.monotonic() + PATIENCE, 0
        while not condition():
            assert time.monotonic() < deadline, [status.message for status in self.statuses[-1:]]
            if time.monotonic() > again:
                meanwhile()
                again = time.monotonic() + 0.5
            self.executor.spin_once(0.02)

    def header(self):
        self.stamp += 1
        return Header(self.stamp, "camera")

    def answer(self, publisher, encode):
        header = self.header()

        def mine():
            return [a for a in self.answers if a.header.stamp.nanosec == header.stamp % 10**9]

        self.until(mine, lambda: publisher.publish(encode(header)))
        return mine()[0]

    def status(self, words, meanwhile=lambda: None):
        self.statuses.clear()
        self.until(lambda: self.statuses and words in self.statuses[-1].message, meanwhile)
        return {entry.key: entry.value for entry in self.statuses[-1].values}

    def settled_counts(self):
        self.statuses.clear()
        self.until(lambda: self.statuses)  # this one may have been under way
        values = self.status("")
        return Counter({fate: int(values[fate]) for fate in ("processed", "dropped", "lost")})

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, f"detector/{name}")
        assert client.wait_for_service(PATIENCE)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, "set_parameters", parameters=[parameter]).results[0]

    def change_state(self, transition):
        return self.call(ChangeState, "change_state", transition=Transition(id=transition)).success


@contextlib.contextmanager
def running(words):
    context = rclpy.Context()
    rclpy.init(context=context)
    rig = Rig(rclpy.create_node("rig", namespace="rig", context=context), words)
    try:
        yield rig
    finally:
        rig.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            rig.process.communicate(timeout=PATIENCE)
        rig.process.kill()
        rig.node.destroy_node()
        rclpy.shutdown(context=context)
