"""What goes wrong. A fault of a file is a builtin OSError, as it would be on the host."""

from __future__ import annotations

import errno
import os
from typing import Any, Literal

from hutch._results import Result

_LAST_WORDS_BYTES = 2000
_CONTROLS = {n: f"\\x{n:02x}" for n in (*range(32), *range(127, 160)) if chr(n) not in "\t\n"}


def printable(text: str) -> str:
    """For a sandbox's words on their way to a log or a traceback, and so perhaps to a terminal."""
    return text.translate(_CONTROLS)


class HutchError(Exception):
    """The base of this package's own errors."""


class UsageError(HutchError, ValueError):
    """An argument or an option is wrong."""


class StartError(HutchError):
    """No sandbox could be made or joined."""


class SandboxLost(HutchError, ConnectionError):
    """The sandbox was closed, or has died."""


class CommandFailed(HutchError):
    """A command that ran with check=True did not exit with 0."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
        words = (result.stderr or result.stdout)[-_LAST_WORDS_BYTES:].decode(errors="replace")
        refusals = [f"blocked {each.host}:{each.port}: {each.reason}" for each in result.blocked]
        lines = [f"the command {ending}", words.strip(), result.exhausted, *refusals]
        return printable("\n".join(filter(None, lines)))


class EditError(HutchError, ValueError):
    """The text to replace is not in the file, or is there several times. Nothing was changed."""

    def __init__(self, message: str, reason: Literal["absent", "ambiguous"]) -> None:
        super().__init__(message, reason)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


_OWN = {"usage": UsageError, "start": StartError, "lost": SandboxLost}


def from_wire(error: dict[str, Any], filename: object = None) -> Exception:
    code, message, number = error["code"], printable(error["message"]), error.get("errno")
    if number is None:
        return _OWN.get(code, HutchError)(message)
    if number in (errno.ENOMSG, errno.ENOTUNIQ):
        return EditError(message, "absent" if number == errno.ENOMSG else "ambiguous")
    if filename is None:
        return OSError(number, message)
    # OSError shows the file's name itself.
    plain = os.strerror(number)
    return OSError(number, plain if message.lower().endswith(plain.lower()) else message, filename)
