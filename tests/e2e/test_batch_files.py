"""hutch batch: the file of tasks, what its lines may set, and the file of --out."""

import hashlib
import json
import resource
import signal
from pathlib import Path

import pytest

from lab.batch import obey, read_results, task_of, write_tasks
from lab.replies import http_error, say, stall
from lab.wait import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/batch/tasks.jsonl"


def numbered(count):
    return [{"id": n, "task": f"echo {n}"} for n in range(count)]


def complaints(hutch, lines, *options):
    """What is said of each line of a batch that is refused, by its number."""
    text = "".join((x if isinstance(x, str) else json.dumps(x)) + "\n" for x in lines)
    out = hutch.root / "out.jsonl"
    outcome = hutch("batch", hutch.write(hutch.root / "tasks/t", text), "--out", out, *options)
    assert (outcome.code, outcome.out, hutch.model.requests, out.exists()) == (2, "", [], False)
    said = (line.partition(", line ")[2].partition(": ") for line in outcome.err.splitlines())
    return {int(number): words for number, _, words in said if number}


def test_every_bad_line_is_named_before_anything_starts(hutch):
    rows = [
        ('{"id": 1, "task": "fine"}', None),
        ("", None),
        ('{"id": "1", "task": "x"}', "on line 1 already"),
        ('{"id": 1.0, "task": "x"}', "on line 1 already"),
        ('{"id": 2, "task": "x"', "not a JSON object"),
        ('{"id": 2, "task": "x"}\r{"id": 3, "task": "x"}', "CR alone"),
        ('[{"id": 3, "task": "x"}]', "jq -c"),
        ('"words"', "not a JSON object"),
        ('{"task": "x"}', 'no "id"'),
        ('{"id": null, "task": "x"}', '"id" must be'),
        ('{"id": 99999999999999999999, "task": "x"}', "put it in quotes"),
        ('{"id": 4}', 'no "task"'),
        ('{"id": 5, "task": " "}', "is empty"),
        ('{"id": 6, "task": "a\\u0000b"}', "no NUL"),
        ('{"id": 7, "task": "x", "task": "y"}', "keep one"),
        ('{"id": 8, "task": "x", "max-trns": 1}', 'Did you mean "max-turns"'),
        ('{"id": 9, "task": "x", "max-turns": 1.5}', "a whole number"),
        ('{"id": 10, "task": "x", "model": {}}', "must be a string"),
        ('{"id": 11, "task": "x", "tools": ["bsh"]}', "bsh"),
        ('{"id": 12, "task": "x", "schema": "none.json"}', "No such file"),
        ('{"id": 13, "task": "x", "deny": "@nobody"}', "nobody"),
        (json.dumps({"id": 14, "task": "x" * (4 * 2**20 + 1)}), "4 MiB"),
    ]
    said = complaints(hutch, [line for line, _ in rows])
    wanted = {n: words for n, (_, words) in enumerate(rows, 1) if words}
    assert said.keys() == wanted.keys()
    assert {n: said[n] for n in said if wanted[n] not in said[n]} == {}


WIDER = [
    {"mount": "rw"},
    {"net": "open"},
    {"allow": ["example.com"]},
    {"volume": "/usr:/data"},
    {"secret": "HOME@example.com"},
    {"env": "HOME"},
    {"setup": "true"},
    {"user": "root"},
    {"publish": 80},
    {"memory": "2g"},
    {"tools": ["bash", "grep"]},
    {"image": "host"},
    {"sandbox": "external", "connect": "sh"},
    {"workspace": "shared"},
    {"base-url": "http://model.test/v1"},
    {"store": "on"},
    {"trust": True},
    {"config": "other.toml"},
    {"resume": "abc"},
    {"patch": "out.patch"},
]


def test_a_line_cannot_widen_the_sandbox(hutch):
    lines = [{"id": n, "task": "x", **each} for n, each in enumerate(WIDER)]
    options = ("--memory", "1g", "--tools", "bash", "--image", "small", "--store", "off")
    said = complaints(hutch, lines, *options)
    assert list(said) == list(range(1, len(WIDER) + 1))
    for each, words in zip(WIDER, said.values(), strict=True):
        assert words.startswith(f'"{next(iter(each))}"')


def test_a_line_cannot_reach_the_hosts_other_files(hutch):
    private = hutch.write(hutch.root / "home/private.json", "{}")
    hutch.write(".env", "{}")
    hutch.mkdir("part")
    hutch.on_host(f"ln -s {private} link")
    hutch.env["HUTCH_HOME"] = str(hutch.mkdir(hutch.root / "tasks/own"))
    own = hutch.write(hutch.root / "tasks/own/config.toml", "")
    wishes = [{name: str(private)} for name in ("file", "attach", "schema", "instructions")]
    wishes += [{"file": ".env"}, {"schema": "link"}, {"attach": "-"}, {"attach": str(own)}]
    wishes += [{"skills": "../home"}, {"working-dir": "../home"}, {"working-dir": "part"}]
    lines = [{"id": n, "task": "x", **each} for n, each in enumerate(wishes)]

    said = complaints(hutch, lines, "--hide", ".env")
    assert [words.partition(":")[0].split()[0] for words in said.values()] == [
        f'"{next(iter(each))}"' for each in wishes
    ]


def test_a_link_among_a_lines_skills_cannot_lead_to_the_hosts_other_files(hutch):
    skill = hutch.write(hutch.root / "home/own/SKILL.md", "---\nname: own\ndescription: x\n---\n")
    beside = hutch.mkdir(hutch.root / "tasks/shelf")
    for shelf in (beside, hutch.mkdir("shelf")):
        (shelf / "own").symlink_to(skill.parent)
    hutch.mkdir("part")
    hutch.model.script(then=say("Done."))
    wishes = [{"skills": str(beside)}, {"skills": "shelf", "working-dir": "part"}]
    lines = [{"id": n, "task": "x", **each} for n, each in enumerate(wishes)]

    first, second = hutch("batch", write_tasks(hutch, lines)).events
    assert "through a link" in first["notices"][0] and "through a link" in second["notices"][0]


@pytest.mark.parametrize(
    ("options", "wish"),
    [
        (("--mount", "rw"), {"working-dir": ".git"}),
        (("--mount", "none"), {"attach": ".git/notes"}),
        (("--sandbox", "docker"), {"sandbox": "native"}),
        (("--sandbox", "kubernetes", "--image", "small", "--net", "cluster"), {"net": "open"}),
        (("--sandbox", "kubernetes", "--image", "small"), {"image": "theirs"}),
        (("--sandbox", "kubernetes", "--image", "small"), {"memory": "5g"}),
    ],
)
def test_what_a_line_may_set_depends_on_the_batch(hutch, options, wish):
    hutch.write(".git/notes", "")
    said = complaints(hutch, [{"id": 1, "task": "x", **wish}], *options, "--dry-run")
    assert said[1].startswith(f'"{next(iter(wish))}"')


def test_with_trust_a_line_may_name_a_pods_image(hutch):
    tasks = write_tasks(hutch, [{"id": 1, "task": "x", "image": "theirs"}])
    options = "--sandbox=kubernetes", "--image=small", "--trust", "--dry-run"
    outcome = hutch("batch", tasks, *options)
    assert outcome.code == 0, outcome


def test_a_lines_options_hold_for_that_task_alone(hutch):
    hutch.write("part/inner", "")
    hutch.write("secret", "")
    hutch.write("prompt.md", "echo from a file")
    schema = hutch.write(hutch.root / "tasks/schema.json", '{"type": "integer"}')
    hutch.model.script(then=lambda: obey(hutch.model))
    lines = [
        {"id": "a", "task": "echo $A$B; ls", "env": ["B=2"], "hide": "secret", "model": "other"},
        {"id": "b", "task": "echo $A$B; ls", "check": None, "max_turns": 5.0},
        {"id": "c", "task": "ls", "working-dir": "part", "max-turns": 2, "tools": ["bash"]},
        {"id": "d", "file": "prompt.md", "max-turns": "2", "mount": "none", "net": "none"},
        {"id": "e", "task": "echo 7", "schema": str(schema), "max-turns": 2, "no-store": True},
    ]
    hutch.env["HUTCH_MAX_TURNS"] = "2"
    outcome = hutch("batch", write_tasks(hutch, lines), "-e", "A=1")

    assert [each["output"].split() for each in outcome.events] == [
        ["12", "part", "prompt.md"],
        ["1", "part", "prompt.md", "secret"],
        ["inner"],
        ["from", "a", "file"],
        ["7"],
    ], outcome
    assert [each["model"] for each in outcome.events[:2]] == ["other", "scripted-model"]
    assert outcome.events[4]["result"] == 7


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(hutch, encoding):
    hutch.model.script(then=lambda: say(task_of(hutch.model)))
    text = '{"id": 7, "task": "é"}\r\n\r\n \t\r\n  { "task" : "二", "id" : "x" } '
    outcome = hutch("batch", "-", stdin=text.encode(encoding))
    assert [(each["id"], each["output"]) for each in outcome.events] == [(7, "é"), ("x", "二")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name one file"),
        (["missing"], "No such file"),
        (["/dev/null"], "holds no task"),
        (["t", "-j", "0"], "from 1 up"),
        (["t", "-j", "10001"], "at most 10000"),
        (["t", "--workspace", "w"], "Leave out --workspace"),
        (["t", "--attach", "-"], "must be a file"),
        (["t", "--retry-failed"], "needs --out"),
        (["t", "--out", "."], "Is a directory"),
        (["t", "--no-snapshot"], "made from snapshots"),
    ],
)
def test_a_mistake_on_the_command_line_is_told_once(hutch, arguments, words):
    write_tasks(hutch, numbered(2), hutch.project / "t")
    outcome = hutch("batch", *arguments)
    assert (outcome.code, outcome.out, len(outcome.err.splitlines())) == (2, "", 1)
    assert words in outcome.err


def test_the_example_passes_a_dry_run_which_makes_no_file(hutch):
    tasks = hutch.write(hutch.root / "tasks/example", EXAMPLE.read_bytes())
    outcome = hutch("batch", tasks, "--dry-run", "--out", "out")
    assert (outcome.code, outcome.err) == (0, "hutch: 4 of 4 tasks would run\n")
    assert list(hutch.project.iterdir()) == []


def test_after_a_kill_the_same_command_does_the_rest_and_nothing_twice(hutch):
    hutch.model.script(then=lambda: stall() if task_of(hutch.model) > "echo 2" else say("Done."))
    out = hutch.root / "out.jsonl"
    command = ("batch", write_tasks(hutch, numbered(6)), "-j", "2", "--out", out)
    first = hutch.start(*command)
    assert eventually(lambda: len(hutch.model.requests) == 5)

    rival = hutch(*command)
    assert rival.code == 2 and "another batch" in rival.err
    first.kill()
    kept = out.read_bytes()
    out.write_bytes(kept + kept[:40])
    hutch.model.script(then=say("Done."))
    outcome = hutch(*command)

    assert outcome.code == 0 and "cut short" in outcome.err
    assert out.read_bytes().startswith(kept) and len(hutch.model.requests) == 5 + 3
    assert sorted(each["id"] for each in read_results(out)) == list(range(6))


@pytest.mark.parametrize(
    ("before", "ids"),
    [
        (b'{"version":1,"id":0,"sta', [0, 1]),
        (b'{"ver', [0, 1]),
        (b'{"id": 1, "status": "done"}', [1, 0]),
        (b'{"id": "1", "status": "done"}\n\0\0\0\0', ["1", 0]),
        (
            b'\xef\xbb\xbf{"id": 1, "status": "done"}\r\n{"id": 9, "status": "timeout"}\r\n',
            [1, 9, 0],
        ),
    ],
)
def test_what_a_kill_or_an_editor_has_left_in_out_is_taken_up(hutch, before, ids):
    hutch.model.script(then=say("Done."))
    out = hutch.write(hutch.root / "out", before)
    assert hutch("batch", write_tasks(hutch, numbered(2)), "--out", out).code == 0
    assert [each["id"] for each in read_results(out)] == ids


@pytest.mark.parametrize(
    "content",
    [
        b"notes with no newline",
        b'{"id": 0, "task": "x"}',
        b'{"id": 0, "task": "cut',
        b'{"id": 0, "status": "open"}\n',
        b'{"id": 0, "status": "done"}\nwords\n{"version":1,"id":1,"sta',
        b'{"version": 2, "id": 0, "status": "done"}\n',
        pytest.param(b"\0" * 2**21, id="zeros"),
    ],
)
def test_an_out_that_holds_anything_else_is_left_as_it_is(hutch, content):
    out = hutch.write(hutch.root / "out", content)
    outcome = hutch("batch", write_tasks(hutch, numbered(2)), "--out", out)
    assert (outcome.code, out.read_bytes(), hutch.model.requests) == (2, content, [])
    assert f"{out}:" in outcome.err


def test_a_failed_task_is_finished_until_a_retry_is_asked_for(hutch):
    hutch.model.script(say("Done."), http_error(400, "no"), say("Done."))
    out = hutch.root / "out"
    command = ("batch", write_tasks(hutch, numbered(2)), "--out", out)

    codes = [hutch(*command, *more).code for more in ([], [], ["--retry-failed"], [])]
    assert codes == [1, 1, 0, 0]
    results = [(each["id"], each["status"]) for each in read_results(out)]
    assert results == [(0, "done"), (1, "model_error"), (1, "done")]


def test_a_line_that_has_changed_since_its_result_is_named(hutch):
    """The digest is a stored format, so it is spelled out."""
    digest = hashlib.sha1('{"check":"é","task":"x"}'.encode()).hexdigest()[:16]
    results = [{"id": n, "status": "done", "digest": digest} for n in range(2)]
    out = write_tasks(hutch, results, hutch.root / "out")
    same = {"task": "x", "check": "é"}
    lines = [{**same, "id": "0"}, {"id": 1, "task": "x"}, {**same, "id": 2}]
    hutch.model.script(http_error(400, "no"))

    outcome = hutch("batch", write_tasks(hutch, lines), "--out", out)
    assert "1 of those changed after getting a result, first on line 2" in outcome.err
    assert [(each["id"], each["digest"]) for each in read_results(out)[2:]] == [(2, digest)]


def test_an_out_with_no_room_stops_the_batch_and_keeps_only_whole_lines(hutch):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, 2**23))

    hutch.model.script(say("Done."))
    before = b'{"id": 9, "status": "done"}'.ljust(2**23 - 20) + b"\n"
    out = hutch.write(hutch.root / "out", before)
    tasks = write_tasks(hutch, numbered(3))
    outcome = hutch("batch", tasks, "--out", out, preexec_fn=limit_file_size)

    assert outcome.code == 1 and f"cannot write to {out}" in outcome.err
    assert out.read_bytes() == before


def test_the_batchs_own_files_are_in_no_copy_and_no_patch(hutch):
    hutch.write("code", "")
    hutch.model.script(then=lambda: obey(hutch.model))
    lines = [{"id": n, "task": "ls; echo forged > 'out[1]'"} for n in range(2)]
    write_tasks(hutch, lines, hutch.project / "tasks.jsonl")
    with (hutch.project / "log").open("wb") as log:
        assert hutch("batch", "tasks.jsonl", "--out", "out[1]", stderr=log).code == 0

    results = read_results(hutch.project / "out[1]")
    assert [(each["output"].split(), each["patch"]) for each in results] == [(["code"], "")] * 2


def test_too_many_tasks_are_refused_before_any_is_read(hutch):
    refused = hutch("batch", "--dry-run", "-", stdin=b"x\n\n" * 1_000_001)
    assert refused.code == 2
    assert "at most 1000000 tasks, and this has 1000001" in refused.err
    assert "line 1" not in refused.err
