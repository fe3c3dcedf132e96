"""A subscription that takes on the type and reliability of whoever publishes."""

import importlib
from typing import Any, Callable, Mapping, NamedTuple, Optional, Sequence

from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

_CHECK_SECONDS = 0.2
_NUMBERED = hasattr(Subscription, "CallbackType")  # Humble tells a callback no sequence number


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

    Where nobody publishes `topic`, it tries that name with each of `suffixes`. `lost` counts the
    messages that DDS discarded, as far as a lone publisher's sequence numbers show them.
    """

    def __init__(
        self,
        node: Any,
        topic: str,
        type_names: Sequence[str],
        callback: Callable[[bytes, str], None],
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
        self._last_number: Optional[int] = None
        self.lost = 0
        self._timer = steady_timer(node, _CHECK_SECONDS, self._match)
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
                    self._follow([p.endpoint_gid for p in publishers])
                    return _Offer(topic, type_name, ReliabilityPolicy.BEST_EFFORT not in offers)
        return None

    def _follow(self, publishers: Sequence[Any]) -> None:
        if publishers != self._publishers:
            self._publishers, self._last_number = publishers, None

    def _count_gap(self, info: Mapping[str, Any]) -> None:
        last, self._last_number = self._last_number, info["publication_sequence_number"]
        if last and self._last_number and len(self._publishers) == 1:
            self.lost += max(0, self._last_number - last - 1)

    def _match(self) -> None:
        offer = self._best_offer()
        if offer == self._offer:
            return
        self._unsubscribe()
        self._offer = offer
        if offer:
            policy = ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT

            def receive(message: bytes) -> None:
                self._callback(message, offer.type_name)

            def receive_numbered(message: bytes, info: Mapping[str, Any]) -> None:
                self._count_gap(info)
                receive(message)

            self._subscription = self._node.create_subscription(
                message_class(offer.type_name),
                offer.topic,
                receive_numbered if _NUMBERED else receive,
                QoSProfile(depth=self._depth, reliability=policy),
                raw=True,
            )

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
