"""A name server that answers from a table, and remembers what it was asked."""

import socket
import socketserver
import struct
from collections import Counter

ADDRESS = "127.0.0.53"
TYPE_A, CLASS_IN = 1, 1
ANSWERED, NO_SUCH_NAME = 0x8580, 0x8583
HEADER = struct.Struct("!6H")
NAME_OF_THE_QUESTION = 0xC000 | HEADER.size


class NameServer(socketserver.UDPServer):
    def __init__(self, zone: dict[str, list[list[str]]]) -> None:
        """A name's answers are given in turn, and its last one from then on."""
        super().__init__((ADDRESS, 53), Handler)
        self.zone = zone
        self.asked: list[str] = []
        self._answered: Counter[str] = Counter()

    def forget(self) -> None:
        self.asked.clear()
        self._answered.clear()

    def addresses(self, name: str) -> list[str]:
        answers = self.zone[name]
        self._answered[name] += 1
        return answers[min(self._answered[name], len(answers)) - 1]


class Handler(socketserver.BaseRequestHandler):
    server: NameServer

    def handle(self) -> None:
        query, channel = self.request
        labels, at = [], HEADER.size
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        name, kind = ".".join(labels).lower(), int.from_bytes(query[at + 1 : at + 3], "big")
        self.server.asked.append(name)

        is_known = name in self.server.zone
        addresses = self.server.addresses(name) if is_known and kind == TYPE_A else []
        flags = ANSWERED if is_known else NO_SUCH_NAME
        reply = HEADER.pack(HEADER.unpack_from(query)[0], flags, 1, len(addresses), 0, 0)
        reply += query[HEADER.size : at + 5]
        for address in addresses:
            reply += struct.pack("!3HIH", NAME_OF_THE_QUESTION, TYPE_A, CLASS_IN, 0, 4)
            reply += socket.inet_aton(address)
        channel.sendto(reply, self.client_address)
