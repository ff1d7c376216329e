"""The store of conversations, as a user with sqlite3 or a script sees it."""

import contextlib
import json
import sqlite3
from pathlib import Path

from lab.history import Json
from lab.hutch import Hutch

FIXTURES = Path(__file__).resolve().parents[1] / "e2e/stores"


def store_path(hutch: Hutch) -> Path:
    return hutch.home / "conversations/store.db"


def store_bytes(hutch: Hutch) -> bytes:
    """Of the file and its side files."""
    return b"".join(path.read_bytes() for path in sorted(store_path(hutch).parent.iterdir()))


def change_store(hutch: Hutch, script: str) -> None:
    if not store_path(hutch).exists():
        hutch.write(store_path(hutch), b"")
    with contextlib.closing(sqlite3.connect(store_path(hutch))) as connection:
        connection.executescript(script)


def install_fixture(hutch: Hutch, name: str = "version-1.sql") -> None:
    change_store(hutch, (FIXTURES / name).read_text())


def listed(hutch: Hutch, *options: str) -> list[Json]:
    outcome = hutch("session", "list", "--json", *options)
    assert outcome.code == 0, outcome
    return list(json.loads(outcome.out))


def exported(hutch: Hutch, session: str, form: str = "json") -> Json:
    outcome = hutch("session", "export", session, "--format", form)
    assert outcome.code == 0, outcome
    return outcome.json


def stored_messages(hutch: Hutch, session: str) -> list[Json]:
    """All but the surveys of its sandboxes."""
    found = [each["message"] for each in exported(hutch, session)["entries"] if "message" in each]
    return [each for each in found if each.get("mark") != "survey"]
