"""Takes a serialised message straight from rcl, the C library under rclpy.

rclpy would copy it once more, and would hold the interpreter's lock while both copies are made.
The structures are the same in Humble and Jazzy.
"""

import ctypes
import weakref
from typing import Any, NamedTuple, Optional

from rclpy.impl.implementation_singleton import rclpy_implementation

from uav_vision.errors import UavError

_NOTHING_TO_TAKE = 401  # RCL_RET_SUBSCRIPTION_TAKE_FAILED
_UNNUMBERED = 2**64 - 1
# One type spans any message, or ctypes would make a class for each length.
_Bytes = ctypes.c_ubyte * (2**31 - 1)


class _Allocator(ctypes.Structure):
    _fields_ = (("functions_and_state", ctypes.c_void_p * 5),)


class _SerializedMessage(ctypes.Structure):
    _fields_ = (
        ("buffer", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("allocator", _Allocator),
    )


class _MessageInfo(ctypes.Structure):
    _fields_ = (
        ("timestamps", ctypes.c_int64 * 2),
        ("publication_number", ctypes.c_uint64),
        ("room_for_the_rest", ctypes.c_uint64 * 32),
    )


class Taken(NamedTuple):
    message: memoryview
    number: Optional[int]  # in its publisher's sequence, where the middleware tells


_rcl = ctypes.CDLL(rclpy_implementation.__file__)  # finds the symbols of the libraries it links
_rcl.rcutils_get_default_allocator.restype = _Allocator
_ALLOCATOR = _rcl.rcutils_get_default_allocator()


def take(subscription: Any) -> Optional[Taken]:
    message, info = _SerializedMessage(allocator=_ALLOCATOR), _MessageInfo()
    handle = ctypes.c_void_p(subscription.handle.pointer)
    status = _rcl.rcl_take_serialized_message(
        handle, ctypes.byref(message), ctypes.byref(info), None
    )
    if status:
        _rcl.rcutils_uint8_array_fini(ctypes.byref(message))
        if status == _NOTHING_TO_TAKE:
            return None
        raise UavError(f"rcl could not take a message from {subscription.topic}: error {status}")
    owner = _Bytes.from_address(message.buffer)
    weakref.finalize(owner, _rcl.rcutils_uint8_array_fini, ctypes.byref(message)).atexit = False
    number = info.publication_number
    return Taken(
        memoryview(owner).cast("B")[: message.length], None if number == _UNNUMBERED else number
    )
