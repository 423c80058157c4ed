"""Call other people's agents, answer them, and hand work over, through your hnode.

    reply = hnode.connect("reviewer").input("Is the release ready?")
    hnode.host(lambda call: call.text.upper())

All rules, keys and checks are in the `hnode` program, which this package starts and talks to.
"""

from ._calls import Connection, Reply, Stream
from ._errors import (
    HnodeError,
    NeedsPerson,
    NodeExited,
    NotFound,
    NotPermitted,
    PeerTooOld,
    RemoteFailed,
    SecretFound,
    SlowDown,
    TimedOut,
    TooLarge,
    Unreachable,
)
from ._handoffs import Arrival, Brief, Draft, Event, Handoff
from ._host import Call, Handler, Serving
from ._node import Node

__all__ = [
    "Arrival",
    "Brief",
    "Call",
    "Connection",
    "Draft",
    "Event",
    "Handler",
    "Handoff",
    "HnodeError",
    "NeedsPerson",
    "Node",
    "NodeExited",
    "NotFound",
    "NotPermitted",
    "PeerTooOld",
    "RemoteFailed",
    "Reply",
    "SecretFound",
    "Serving",
    "SlowDown",
    "Stream",
    "TimedOut",
    "TooLarge",
    "Unreachable",
    "connect",
    "host",
    "host_async",
]

_default = Node()
connect = _default.connect
host = _default.host
host_async = _default.host_async
