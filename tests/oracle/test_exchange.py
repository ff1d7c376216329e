"""Read what the gate passes on with h11: it must find the same requests, all for the one host.

HUTCH_ORACLE_SCALE multiplies the number of streams, and HUTCH_ORACLE_SEED picks other ones.
"""

import os
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h11

from lab.seeds import SCALE, SEED

BUILD = Path(os.environ.get("HUTCH_BUILD", Path(__file__).parents[2] / "build"))
COUNT = 3000 * SCALE

THE_HOST = re.compile(rb"example\.com\.?(:\d+)?", re.IGNORECASE)
STRAY = b"GET /stray HTTP/1.1\r\nHost: other.test\r\n\r\n"
FIELDS = [b"Accept: */*", b"Empty:", b"X-A:\tb c ", b"Expect: 100-continue", b"Upgrade: h2c"]
NOISE = [
    *(bytes([byte]) for byte in b"\r\n \t:;,@/#_+-0159afx\0\v\f\x7f"),
    *(b"\r\n", b"\r\n\r\n", b"\r\n ", b"0\r\n\r\n", b"chunked", b"http://other.test", STRAY),
    *(b"Host: other.test\r\n", b"Content-Length: 3\r\n", b"Transfer-Encoding: chunked\r\n"),
]


@dataclass
class Request:
    method: bytes
    path: bytes
    hosts: list[bytes]
    body: bytes = b""


class Writer(random.Random):
    def chunks(self, body):
        text = b""
        while body:
            size = self.randint(1, len(body))
            line = self.choice([b"%x", b"%04X", b"%x;a=b"]) % size
            text, body = text + line + b"\r\n" + body[:size] + b"\r\n", body[size:]
        return text + self.choice([b"0\r\n\r\n", b"0\r\nSum: 1\r\n\r\n"])

    def request(self):
        method = self.choice([b"GET", b"HEAD", b"POST", b"OPTIONS"])
        path = self.choice([b"/", b"/a?b=c", b"//other.test/"])
        host = self.choice([b"example.com", b"Example.COM.:8080"])
        body = sent = self.choice([b"", b"a", b"0\r\n\r\n", STRAY])
        fields = [b"Host: " + host, *self.sample(FIELDS, self.randint(0, 2))]
        if self.random() < 0.4:
            fields.append(b"Transfer-Encoding: chunked")
            sent = self.chunks(body)
        elif body:
            fields.append(b"content-length: %d" % len(body))
        self.shuffle(fields)
        line = b"%s %s%s HTTP/1.1" % (method, self.choice([b"", b"http://example.com"]), path)
        return b"\r\n".join([line, *fields, b"", sent]), Request(method, path, [host], body)

    def stream(self):
        texts, requests = zip(*(self.request() for _ in range(self.randint(1, 3))), strict=True)
        return b"".join(texts), list(requests)

    def mutant(self):
        text, _ = self.stream()
        for _ in range(self.randint(1, 2)):
            seams = [found.end() for found in re.finditer(rb"[\r\n :]", text)]
            at = self.choice(seams) if self.random() < 0.6 else self.randrange(len(text))
            noise = self.choice(NOISE) if self.random() < 0.8 else b""
            text = text[:at] + noise + text[at + self.randint(0, 2) :]
        return text


def pass_through_gate(streams, step):
    """For each stream: the result, how many requests the gate counted, and what it passed on."""
    given = b"".join(b"%d %d\n%s" % (len(text), step, text) for text in streams)
    program = BUILD / "tests/oracle/exchange_pass"
    output = subprocess.run([program], input=given, stdout=subprocess.PIPE, check=True).stdout
    rows = (line.split(" ") for line in output.decode().splitlines())
    return [(int(result), int(count), bytes.fromhex(passed)) for result, count, passed in rows]


def read_with_h11(text):
    requests = []
    while text:
        server = h11.Connection(h11.SERVER)
        server.receive_data(text)
        head = server.next_event()
        assert isinstance(head, h11.Request), "half a head was passed on"
        hosts = [value for name, value in head.headers if name == b"host"]
        requests.append(Request(head.method, head.target, hosts))
        while isinstance(event := server.next_event(), h11.Data):
            requests[-1].body += event.data
        text = server.trailing_data[0]
        assert isinstance(event, h11.EndOfMessage) or not text, "half a line was passed on"
    return requests


def test_valid_requests_arrive_as_they_were_meant():
    writer = Writer(SEED)
    streams, meant = zip(*(writer.stream() for _ in range(COUNT // 3)), strict=True)
    for (result, count, passed), requests in zip(pass_through_gate(streams, 5), meant, strict=True):
        assert (result, count, read_with_h11(passed)) == (0, len(requests), requests)


def test_nothing_is_smuggled_in_mutated_requests():
    writer = Writer(SEED)
    streams = [writer.mutant() for _ in range(COUNT)]
    answers = pass_through_gate(streams, 1 << 20)
    assert answers == pass_through_gate(streams, 1)
    for text, (_, count, passed) in zip(streams, answers, strict=True):
        requests = read_with_h11(passed)
        assert len(requests) == count, text
        for request in requests:
            assert request.path.startswith(b"/"), text
            assert all(THE_HOST.fullmatch(host) for host in request.hosts), text
    assert 0.1 < sum(result == 0 for result, _, _ in answers) / COUNT < 0.7
