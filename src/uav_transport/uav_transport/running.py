"""Runs nodes in this process until one of them ends or a signal arrives."""

import logging
import signal
import sys
from typing import Any, Callable, List, Optional, Sequence

import cv2
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from uav_transport.dds import use_shared_memory
from uav_transport.parameters import refuse_mistyped
from uav_vision.errors import UavError
from uav_vision.memory import keep_freed_memory

_SIGNAL_CHECK_SECONDS = 0.1


def run_nodes(
    factories: Sequence[Callable[[], Any]],
    arguments: Optional[List[str]] = None,
    interrupted_status: int = 0,
    sends_images: bool = True,
    params_file: str = "",
) -> int:
    """Returns the exit status.

    Each node has an `outcome` future, which it completes when its job is done or has failed.
    `params_file` is one that the factories give to their nodes themselves.
    """
    logging.basicConfig(format="%(message)s")  # for the code under the nodes, which knows no ROS
    logging.getLogger("uav_vision").setLevel(logging.INFO)
    keep_freed_memory()
    # Frames already overlap on the nodes' own threads, and OpenCV's would spin between them.
    cv2.setNumThreads(1)
    use_shared_memory(sends_images)
    # rclpy's own handlers would end the context under threads that are still publishing.
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"error: ROS refuses the arguments or a parameter file: {error}", file=sys.stderr)
        return 1
    executor = SingleThreadedExecutor()
    words = arguments or sys.argv
    files = [file for option, file in zip(words, words[1:]) if option == "--params-file"]
    files += [params_file] if params_file else []
    nodes = []
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        for create in factories:
            nodes.append(create())
            refuse_mistyped(nodes[-1], files)
            executor.add_node(nodes[-1])
        _spin(executor, nodes)
    except KeyboardInterrupt:
        return interrupted_status
    except (UavError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        _on_signals(signal.SIG_IGN)
        for node in nodes:
            node.destroy_node()
        executor.shutdown()
        rclpy.shutdown()
    return 0


def end_with(node: Any, error: BaseException) -> None:
    """From any thread. Ending the process lets launch start a sound one."""
    if not node.outcome.done():
        node.outcome.set_exception(error)


def _spin(executor: SingleThreadedExecutor, nodes: Sequence[Any]) -> None:
    # An exception from a signal could land in the middle of a callback, so it only sets a flag.
    signals = []
    _on_signals(lambda number, _: signals.append(number))
    while not signals and not any(node.outcome.done() for node in nodes):
        executor.spin_once(_SIGNAL_CHECK_SECONDS)
    ended = [node.outcome.result() for node in nodes if node.outcome.done()]
    if not ended:
        raise KeyboardInterrupt


def _on_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
