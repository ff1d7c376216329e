"""How much of a result is shown in a small window, and images."""

import base64
import json
import re

from lab.images import png
from lab.replies import bash, calls, say, tool

SMALL_WINDOW = ("--context", "4096")


def results_of(hutch, *wanted, options=()):
    """Each as the model first saw it, before any compaction."""
    hutch.model.script(calls(*wanted), then=say("Done."))
    outcome = hutch("run", "--events", *options, "Work.")
    assert outcome.code == 0, outcome
    return [event["output"] for event in outcome.events if event["type"] == "tool_result"]


def test_every_tool_fits_a_small_window_and_says_how_to_read_on(hutch):
    hutch.write("long.txt", "".join(f"needle {number}\n" for number in range(5000)))
    hutch.write("wide.txt", "é" * 50_000 + "pin" + "é" * 50_000)
    hutch.on_host("mkdir many && cd many && touch $(seq -f a-rather-long-name-%g 400)")
    ways_on = {
        "/tmp/hutch-output/": bash("cat long.txt"),
        "bytes left out": bash("head -c 9000 /dev/zero"),
        "the job's log": bash("cat long.txt", background=True),
        "read on with offset=": tool("read_file", path="long.txt"),
        "offset=1, column=": tool("read_file", path="wide.txt"),
        "more bytes": tool("read_file", path="wide.txt", column=1001),
        "use glob": tool("list_dir", path="many"),
        "narrow the pattern or": tool("glob", pattern="many/*"),
        "narrow the pattern,": tool("grep", pattern="needle"),
        "read_file has it all": tool("grep", pattern="pin"),
    }
    results = results_of(hutch, *ways_on.values(), options=SMALL_WINDOW)
    for advice, result in zip(ways_on, results, strict=True):
        assert advice in result
        assert len(result.encode()) < 2400, advice
    *_, last, note = results[3].splitlines()
    assert re.findall(r"\d+", note) == [str(int(last.split()[0]) + 1)]


def test_an_image_is_known_by_its_content_and_one_that_a_server_would_refuse_is_not_sent(hutch):
    files = {
        "chart.dat": png(700, 300),
        "cut.png": png(9, 9)[:-5],
        "wide.png": png(8001, 1),
        "huge.png": png(2000, 2000),
        "text.gif": b"GIF89a is a format\n",
    }
    for name, content in files.items():
        hutch.write(name, content)
    good, cut, wide, huge, text = results_of(
        hutch, *(tool("read_file", path=name) for name in files)
    )
    assert "image/png, 700x300" in good
    assert "cut.png: the image is cut short" in cut
    assert "8001x1" in wide
    assert "larger than the 3.9 MB" in huge
    assert text == "1\tGIF89a is a format\n"
    sent = re.findall(r'data:image/png;base64,([^"]*)', json.dumps(hutch.model.last.body))
    assert [base64.b64decode(data) for data in sent] == [files["chart.dat"]]
