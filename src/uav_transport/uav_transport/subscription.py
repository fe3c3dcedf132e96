"""A subscription that takes on the type and reliability of whoever publishes."""

import importlib
import time
from typing import Any, Callable, NamedTuple, Optional, Sequence

from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy

from uav_transport.receiver import Receiver

_CHECK_SECONDS = 0.2
_EAGER_CHECK_SECONDS = 0.02  # at first, while DDS is still finding the publishers
_EAGER_SECONDS = 2.0


class _Offer(NamedTuple):
    topic: str
    type_name: str
    reliable: bool


def message_class(type_name: str) -> Any:
    """From a name such as sensor_msgs/msg/Image."""
    module, _, name = type_name.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module), name)


def steady_timer(node: Any, seconds: float, callback: Callable[[], None]) -> Any:
    """A timer that keeps running when simulated time stands still."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class MatchingSubscription:
    """Follows publishers that start late, restart or change. `callback` gets bytes and a type name.

    Where nobody publishes `topic`, it tries that name with each of `suffixes`.
    """

    def __init__(
        self,
        node: Any,
        topic: str,
        type_names: Sequence[str],
        callback: Callable[[Any, str], None],
        depth: int,
        suffixes: Sequence[str] = (),
    ) -> None:
        self._node, self._type_names, self._callback, self._depth = (
            node,
            type_names,
            callback,
            depth,
        )
        self._topics = [node.resolve_topic_name(topic) + suffix for suffix in ("", *suffixes)]
        self._offer: Optional[_Offer] = None
        self._subscription: Any = None
        self._publishers: Sequence[Any] = ()
        self._eager_until = time.monotonic() + _EAGER_SECONDS
        self._timer = steady_timer(node, _EAGER_CHECK_SECONDS, self._match)
        self._match()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._unsubscribe()

    def why_silent(self) -> str:
        if self._offer:
            hint = (
                ""
                if self._offer.reliable
                else (
                    "; it is best effort, which loses large messages unless it has a large "
                    "shared-memory segment (docs/nodes.md)"
                )
            )
            return f"{self._offer.topic} has a publisher, but nothing arrives{hint}"
        topic, wanted = self._topics[0], " or ".join(self._type_names)
        others = {info.topic_type for info in self._node.get_publishers_info_by_topic(topic)}
        if others:
            return f"{topic} carries {', '.join(sorted(others))}, not {wanted}"
        usable = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if set(types) & set(self._type_names) and self._node.count_publishers(name)
        ]
        return f"nobody publishes {topic}; topics of {wanted}: {', '.join(usable) or 'none'}"

    def _best_offer(self) -> Optional[_Offer]:
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for type_name in self._type_names:
                offers = [
                    p.qos_profile.reliability for p in publishers if p.topic_type == type_name
                ]
                if offers:
                    self._publishers = [p.endpoint_gid for p in publishers]
                    return _Offer(topic, type_name, ReliabilityPolicy.BEST_EFFORT not in offers)
        return None

    def _match(self) -> None:
        offer = self._best_offer()
        if offer or time.monotonic() > self._eager_until:
            self._timer.timer_period_ns = round(1e9 * _CHECK_SECONDS)
        if offer == self._offer:
            return
        self._unsubscribe()
        self._offer = offer
        if offer:
            policy = ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT
            self._subscribe(offer, QoSProfile(depth=self._depth, reliability=policy))

    def _subscribe(self, offer: _Offer, qos: QoSProfile) -> None:
        self._subscription = self._node.create_subscription(
            message_class(offer.type_name),
            offer.topic,
            lambda message: self._callback(message, offer.type_name),
            qos,
            raw=True,
        )

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None


class ThreadedSubscription(MatchingSubscription):
    """For images: `callback` runs on a thread of its own.

    `lost` counts the messages that DDS discarded, as far as a lone publisher's numbers show them.
    """

    lost = 0
    _last_number: Optional[int] = None
    _numbered_by: Sequence[Any] = ()

    def _subscribe(self, offer: _Offer, qos: QoSProfile) -> None:
        def receive(message: memoryview, number: Optional[int]) -> None:
            self._count_gap(number)
            self._callback(message, offer.type_name)

        self._last_number = None
        kind = message_class(offer.type_name)
        self._subscription = Receiver(self._node, kind, offer.topic, receive, qos)

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._subscription.close()
            self._subscription = None

    def _count_gap(self, number: Optional[int]) -> None:
        publishers, last = self._publishers, self._last_number
        if last and number and len(publishers) == 1 and publishers == self._numbered_by:
            self.lost += max(0, number - last - 1)
        self._numbered_by, self._last_number = publishers, number
