"""The step of action.yml, run as a runner would run it, against the scripted model."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from lab.hutch import PACKAGE
from lab.marks import on
from lab.replies import bash, calls, say

ROOT = PACKAGE.parent
ACTION = (ROOT / "action.yml").read_text()
(STEP,) = re.findall(r"^ +run: (.*)", ACTION, re.MULTILINE)
INPUTS = re.findall(r"^  ([\w-]+):", ACTION.split("\n\n")[1], re.MULTILINE)
DEFAULTS = dict(re.findall(r"([\w-]+):\n.*\n +default: (.*)", ACTION))

HOSTILE = """--trust "; touch hacked; ' $(touch hacked) `touch hacked` ${{ secrets.KEY }} $HOME \\n
EOF
status=forged
::add-mask::x
##[error]forged </pre><img src=x> é"""

pytestmark = on("native")


@dataclass
class Step:
    code: int
    log: str
    outputs: dict[str, str]
    summary: str


def run_step(hutch, **given):
    files = {name: hutch.write(hutch.root / name, "") for name in ("OUTPUT", "STEP_SUMMARY")}
    given = {name.replace("_", "-"): value for name, value in given.items()}
    assert given.keys() <= set(INPUTS)
    inputs = dict.fromkeys(INPUTS, "") | DEFAULTS | {"program": str(hutch.program)} | given
    env = hutch.env | {f"GITHUB_{name}": str(path) for name, path in files.items()}
    env |= {
        "GITHUB_ACTION_PATH": str(ROOT),
        "RUNNER_TEMP": str(hutch.mkdir(hutch.root / "temp")),
        "ACTION_INPUTS": json.dumps(inputs),
    }
    if not shutil.which("python3", path=env["PATH"]):
        pytest.skip("the system has no python3")
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", STEP], cwd=hutch.project, env=env, capture_output=True
    )
    assert done.stderr == b""
    # All that is printed stands where the runner takes no commands.
    log = re.fullmatch(r"::stop-commands::(\w{32})\n(.*)\n::\1::\n", done.stdout.decode(), re.S)
    assert log
    pattern, written = r"([\w-]+)<<(\w{32})\n(.*?)\n\2\n", files["OUTPUT"].read_text()
    assert re.sub(pattern, "", written, flags=re.S) == ""
    outputs = {name: value for name, _, value in re.findall(pattern, written, re.S)}
    return Step(done.returncode, log[2], outputs, files["STEP_SUMMARY"].read_text())


def test_hostile_text_stays_text_on_its_way_in_and_out(hutch, model):
    hutch.write(".hutch/config.toml", "this would not load")
    model.script(calls(bash("env >seen")), say(HOSTILE))
    step = run_step(
        hutch,
        task=HOSTILE,
        base_url=model.url,
        api_key="sk-of-the-workflow",
        check="test -e seen",
        options="--env=SPACED=a 'b' $c\r\n\n  --net=none\n",
    )

    assert "${{" not in STEP
    assert step.code == 0, step.log
    assert HOSTILE in model.requests[0].texts("user")[0]
    assert model.last.headers["Authorization"] == "Bearer sk-of-the-workflow"
    assert not list(hutch.root.rglob("hacked"))
    assert list(step.outputs) == re.findall(r"steps\.hutch\.outputs\.([\w-]+)", ACTION)
    assert [step.outputs[name] for name in ("status", "answer")] == ["done", HOSTILE]
    assert "&lt;/pre&gt;&lt;img" in step.summary

    assert step.outputs["changed"] == "true"
    assert not (hutch.project / "seen").exists()
    hutch.on_host(f"git apply {step.outputs['patch-file']}")
    assert b"SPACED=a 'b' $c\n" in hutch.read("seen")
    assert b"sk-of" not in hutch.read("seen")


def test_a_review_gives_its_verdict_as_json(hutch, model):
    verdict = {"verdict": "request_changes", "findings": [{"path": "a.c", "problem": "a\nleak"}]}
    model.script(say(json.dumps(verdict)))
    step = run_step(
        hutch,
        task="Review this.",
        task_file=str(hutch.write(hutch.root / "change.diff", "+malloc(1);")),
        schema=str(ROOT / "examples/workflows/verdict.json"),
        mount="ro",
    )
    assert step.code == 0, step.log
    assert all(text in model.last.texts("user")[0] for text in ("Review this.", "+malloc(1);"))
    assert (json.loads(step.outputs["answer"]), step.outputs["changed"]) == (verdict, "false")


@pytest.mark.parametrize(
    ("inputs", "fact", "status"),
    [
        ({}, "task", "usage_error"),
        ({"task": "Go.", "max_turns": "3; touch hacked"}, "--max-turns", "usage_error"),
        ({"task": "Go.", "options": "-j 2"}, "--name=value", None),
        ({"task": "Go.", "program": "./absent"}, "./absent", None),
    ],
)
def test_a_mistake_fails_the_step_and_is_named(hutch, inputs, fact, status):
    step = run_step(hutch, **inputs)
    assert (step.code, step.outputs.get("status")) == (2, status)
    assert fact in step.log
