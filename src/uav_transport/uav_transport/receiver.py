"""Takes a busy topic's messages on a thread of its own.

rclpy's executor would rebuild its wait set, with every service of the node, twice for each message.
This waits as `rclpy.wait_for_message` does, with calls that are the same in Humble and Jazzy.
"""

import threading
from typing import Any, Callable, Optional

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation

from uav_transport.running import end_with
from uav_transport.taking import take


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Receiver:
    """`callback` gets each message's bytes and its sequence number, if there is one."""

    def __init__(
        self,
        node: Any,
        kind: Any,
        topic: str,
        callback: Callable[[memoryview, Optional[int]], None],
        qos: Any,
    ) -> None:
        self._node, self._callback, self._closed = node, callback, False
        group = _NotForTheExecutor()
        self._subscription = node.create_subscription(
            kind, topic, callback, qos, callback_group=group, raw=True
        )
        self._wake = node.create_guard_condition(None, group)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._wake.trigger()
        self._thread.join()
        self._node.destroy_guard_condition(self._wake)
        self._node.destroy_subscription(self._subscription)

    def _run(self) -> None:
        try:
            waiting = rclpy_implementation.WaitSet(1, 1, 0, 0, 0, 0, self._node.context.handle)
            while not self._closed:
                waiting.clear_entities()
                waiting.add_subscription(self._subscription.handle)
                waiting.add_guard_condition(self._wake.handle)
                waiting.wait(-1)
                self._take()
        except Exception as error:
            end_with(self._node, error)

    def _take(self) -> None:
        taken = take(self._subscription)
        if taken:
            self._callback(*taken)
