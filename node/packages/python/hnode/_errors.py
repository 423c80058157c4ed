"""What can go wrong, with the next step."""

from __future__ import annotations

from typing import Any, ClassVar


class HnodeError(Exception):
    """A refusal or a failure. `code` is a stable word, and `next` is a command that helps."""

    codes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, code: str, message: str, next: str, data: dict[str, Any] | None = None):
        super().__init__(code, message, next, data)
        self.code, self.message, self.next = code, message, next
        #: More for a program to go by, such as the `findings` of the secret check.
        self.data = data or {}

    def __str__(self) -> str:
        return f"{self.message}\nNext: {self.next}"


class SecretFound(HnodeError):
    """The secret check refused what you gave. Nothing was sent."""

    codes = ("secret_found",)


class NotPermitted(HnodeError):
    """The other node does not take calls from you."""

    codes = ("not_permitted",)


class NeedsPerson(HnodeError):
    """Your node has `approval = "person"`, and a program is not one."""

    codes = ("needs_person",)


class NotFound(HnodeError):
    """No such name, handoff, draft or file."""

    codes = ("not_found", "unknown_name")


class TooLarge(HnodeError):
    """A text, a reply or their files are past a limit."""

    codes = ("too_large",)


class SlowDown(HnodeError):
    """Too many calls. Nothing was started."""

    codes = ("slow_down",)


class TimedOut(HnodeError):
    """Your timeout or the responder's ran out. The responder was stopped."""

    codes = ("timeout",)


class Unreachable(HnodeError):
    """There is no way to the other node. After `connection_lost`, it may have got the call."""

    codes = ("no_route", "unreachable", "connection_lost")


class RemoteFailed(HnodeError):
    """The other node's responder failed, or its reply held a secret."""

    codes = ("remote_failed", "reply_withheld")


class PeerTooOld(HnodeError):
    """The other node's release lacks what you asked for. Nothing was sent."""

    codes = ("peer_too_old",)


class NodeExited(HnodeError):
    """The `hnode` program could not start, or ended. The next request starts it again."""

    codes = ("node_exited",)


def error_of(message: str, data: dict[str, Any]) -> HnodeError:
    kind = next((it for it in HnodeError.__subclasses__() if data["code"] in it.codes), HnodeError)
    return kind(data["code"], message, data["next"], data)
