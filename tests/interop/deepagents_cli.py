"""The whole deepagents CLI. It and its server take half a minute to import, so this file runs only
when it is named: do that after moving the CLI's pin, or changing the provider."""

import json
import os
import subprocess
import sys

from interop.test_deepagents_agents import (
    PROMPT,
    ROOT,
    WRITE,
    last_result,
    register_entry_points,
    scripted,
)
from lab.model import MODEL_NAME
from lab.replies import calls, say, tool


def test_the_cli_takes_hutch_for_its_sandbox(world):
    where = calls(tool("execute", command="python3 求和.py; echo on $(hostname)"))
    scripted(world, WRITE, where, say("完成了。"))
    # The CLI's server gets no PYTHONPATH, so it needs an environment with the package in it.
    venv = world.root / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    ours = [register_entry_points(world), ROOT / "python"]
    theirs = [folder for folder in sys.path if folder.endswith("site-packages")]
    site = next(venv.glob("lib/*/site-packages"))
    (site / "paths.pth").write_text("".join(f"{folder}\n" for folder in ours + theirs))
    # It is also told to keep no bytecode, and would compile all that it imports in every run.
    (site / "bytecode.pth").write_text("import sys; sys.dont_write_bytecode = False\n")

    parameters = {"base_url": world.model.url, "use_responses_api": False}
    command = [venv / "bin/python", "-m", "deepagents_code", "--sandbox", "hutch", "--no-mcp"]
    command += ["-M", f"openai:{MODEL_NAME}", "--model-params", json.dumps(parameters)]
    env = os.environ | {"OPENAI_API_KEY": "none"}
    if sys.pycache_prefix:
        env["PYTHONPYCACHEPREFIX"] = sys.pycache_prefix
    ended = subprocess.run(
        [*command, "-S", "all", "-q", "-n", PROMPT],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (ended.returncode, ended.stdout.strip()) == (0, "完成了。"), ended.stderr
    assert "总和是 5050\\non hutch" in last_result(world)
    assert not (world.project / "求和.py").exists()
