"""The one step of action.yml: turns its inputs into `hutch run`, and the result into its outputs.

The task may come from a stranger, and the answer from a model. Neither meets a shell, and neither
can pass for a command to the runner, for another output or for markup in the summary.
"""

import html
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Inputs = dict[str, str]
Result = dict[str, Any]

# Each is passed as the flag of the same name.
FLAGS = (
    *("model", "base-url", "provider", "image", "mount", "setup", "check", "schema"),
    *("max-turns", "timeout", "config", "working-dir"),
)
SUMMARY_CHARACTERS_MAX = 100_000  # GitHub drops a summary of over 1 MiB


def read_inputs() -> Inputs:
    """Takes them out of the environment, since they hold the key."""
    given = json.loads(os.environ.pop("ACTION_INPUTS"))
    return {name: str(value) for name, value in given.items() if value and str(value).strip()}


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def build() -> str:
    """Once for each job."""
    folder = Path(os.environ["RUNNER_TEMP"], "hutch-build")
    if subprocess.run([Path(__file__).with_name("build"), folder, "-Ddebug=false"]).returncode:
        sys.exit("error: hutch could not be built; install it, and name it in the input `program`")
    return str(folder / "hutch")


def arguments(inputs: Inputs, folder: Path) -> list[str]:
    # A pull request brings its own .hutch/config.toml, which could choose the image and the model.
    no_config = folder / "empty.toml"
    no_config.touch()
    inputs = {"config": str(no_config)} | inputs

    words = ["run", "--json", f"--patch={folder}/changes.patch"]
    words += [f"--{name}={inputs[name].strip()}" for name in FLAGS if name in inputs]
    words += [f"--allow={host}" for host in lines(inputs.get("allow", ""))]
    if "task-file" in inputs:
        words.append(f"--file={inputs['task-file'].strip()}")
    for option in lines(inputs.get("options", "")):
        if not option.startswith("--") or option == "--":
            sys.exit(f"error: each line of `options` must be --name or --name=value: {option!r}")
        words.append(option)
    return [*words, "--", inputs["task"]] if "task" in inputs else words


def run(command: list[str], key: str, result_file: Path) -> int:
    env = os.environ | ({"HUTCH_API_KEY": key} if key else {})
    with result_file.open("wb") as result:
        try:
            hutch = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=result, stderr=sys.stdout
            )
        except OSError as error:
            sys.exit(f"error: cannot run {command[0]}: {error.strerror}")
    for number in (signal.SIGINT, signal.SIGTERM):  # a cancelled job signals only this process
        signal.signal(number, lambda received, _: hutch.send_signal(received))
    code = hutch.wait()
    return code if code >= 0 else 128 - code


def read_result(path: Path, code: int) -> Result:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError:
        return {"status": "no_result", "error": f"hutch exited with {code} and gave no result"}


def answer_of(result: Result) -> str:
    """With a schema it is empty unless the answer fits, so that no step reads a misfit."""
    if "result" in result:
        return "" if result["result"] is None else json.dumps(result["result"])
    return str(result.get("output") or "").replace("\0", "")


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="replace") as file:
        file.write(text)


def set_output(name: str, value: object) -> None:
    delimiter = secrets.token_hex(16)
    append("GITHUB_OUTPUT", f"{name}<<{delimiter}\n{value}\n{delimiter}\n")


def report(result: Result, result_file: Path) -> None:
    patch = result_file.with_name("changes.patch")
    patch.touch()
    set_output("status", result["status"])
    set_output("answer", answer_of(result))
    set_output("changed", json.dumps(patch.stat().st_size > 0))
    set_output("patch-file", patch)
    set_output("result-file", result_file)

    text = "\n\n".join(filter(None, (result.get("error"), answer_of(result))))
    print(f"{result['status']}: {text}")
    shown = html.escape(text[:SUMMARY_CHARACTERS_MAX])
    append("GITHUB_STEP_SUMMARY", f"### hutch: {result['status']}\n\n<pre>\n{shown}\n</pre>\n\n")


def main() -> int:
    inputs = read_inputs()
    folder = Path(tempfile.mkdtemp(prefix="hutch-", dir=os.environ["RUNNER_TEMP"]))
    result_file = folder / "result.json"

    # The runner obeys lines of the log such as "::add-mask::", until it is told not to.
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        words = arguments(inputs, folder)
        program = inputs.get("program", "").strip() or build()
        code = run([program, *words], inputs.get("api-key", "").strip(), result_file)
        report(read_result(result_file, code), result_file)
        return code
    except SystemExit as refusal:
        print(refusal)
        return 2
    finally:
        print(f"\n::{token}::", flush=True)


if __name__ == "__main__":
    sys.exit(main())
