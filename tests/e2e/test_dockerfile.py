"""--dockerfile: what the engine is sent, when it is asked at all, and where the image goes."""

import os
import secrets

import pytest

from lab.engine import BUSYBOX
from lab.engine_proxy import EngineProxy
from lab.marks import on
from lab.oci import listed
from lab.replies import bash, calls, say
from lab.workspaces import DEV

FLAG = "--dockerfile=box/Dockerfile"
LONG = "long-" * 30


@pytest.fixture
def mark(hutch):
    """A label for this test's images, which also keeps the engine's cache from helping."""
    label = f"hutch.test={secrets.token_hex(8)}"
    yield label
    engine = hutch.place.engine
    if made := set(engine.docker("images", "-q", "--filter", f"label={label}").decode().split()):
        engine.docker("rmi", "--force", *made)


@pytest.fixture
def proxy(hutch):
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as proxy:
        proxy.newest = hutch.place.engine.get("/version")["ApiVersion"]
        hutch.env["DOCKER_HOST"] = proxy.host
        yield proxy


def write_dockerfile(hutch, mark, *steps):
    hutch.write("box/Dockerfile", "\n".join([f"FROM {BUSYBOX}", f"LABEL {mark}", *steps, ""]))


@on("docker")
def test_an_image_is_built_once_for_each_content_and_then_needs_no_engine(hutch, mark, proxy):
    write_dockerfile(hutch, mark, "COPY . /context", "ENV PATH=/context:/bin WHO=built")
    hutch.write("box/.dockerignore", "Dockerfile\n.dockerignore\nlogs\n!logs/keep\n")
    for name in ("logs/keep", "logs/noise", f"{LONG}/file", "../outside", ".git"):
        hutch.write(f"box/{name}", "text\n")
    hutch.write("box/greet", "#!/bin/sh\necho hello $WHO\n").chmod(0o755)
    hutch.on_host(f"ln -s ../outside box/link; ln -s {LONG} box/far; mkfifo box/pipe")
    hutch.env["HUTCH_HOME"] = str(hutch.write("box/own/config.toml", "").parent)
    hutch.env["HUTCH_HIDE"] = hutch.write("box/key.pem", "").name
    look = "greet; cd /context; find . ! -type d | sort; readlink link; cat far/file"
    seen = f"hello built\n./far\n./greet\n./link\n./logs/keep\n./{LONG}/file\n../outside\ntext\n"

    first = hutch.sh(look, FLAG)
    assert (first.out, "COPY . /context" in first.err) == (seen, True), first

    hutch.write("box/logs/noise", "more\n")
    os.utime(hutch.project / "box/greet", (0, 0))
    assert hutch.sh(look, FLAG, "--sandbox=native").out == seen
    assert proxy.paths.count("/build") == 1

    proxy.paths.clear()
    stored = hutch.sh(look, FLAG, "--sandbox=native")
    assert (stored.out, stored.err, proxy.paths) == (seen, "", [])

    hutch.write("box/logs/keep", "next\n")
    hutch.env["DOCKER_HOST"] = f"unix://{hutch.root}/dead.sock"
    changed = hutch.sh("true", FLAG, "--sandbox=native")
    assert (changed.code, "needs a Docker engine" in changed.err) == (125, True)

    (name,), (use,) = listed(hutch), (hutch.project / "box/own/builds").iterdir()
    assert (hutch("prune").code, name in listed(hutch)) == (0, True)
    os.utime(use, (0, 0))
    assert ("would remove 1 image" in hutch("prune", "--dry-run").err, use.exists()) == (True, True)
    assert ("keeps its old builds" in hutch("prune").err, listed(hutch)) == (True, {})
    hutch.env["DOCKER_HOST"] = proxy.host
    assert "removed 1 image" in hutch("prune").err
    assert (hutch.place.engine.docker("images", "-q", name), use.exists()) == (b"", False)


@on("docker")
def test_a_failed_build_is_told_in_the_engines_words_and_nothing_runs_instead(hutch, mark):
    write_dockerfile(hutch, mark, "COPY missing /")
    outcome = hutch.run(FLAG, "--sandbox=auto")
    assert outcome.verdict == ("sandbox_error", 125)
    assert "COPY failed" in outcome.json["error"]
    assert "native" not in outcome.err


@on("docker")
def test_a_sandbox_cannot_have_its_own_dockerfile_built_by_dying_and_a_workspace_outlives_it(
    hutch, model, mark, proxy, removes_workspaces
):
    write_dockerfile(hutch, mark, "ENV WHO=first")
    spoil = "echo ENV WHO=second >>box/Dockerfile; touch done; sleep 60"
    model.script(calls(bash(spoil)), calls(bash("echo $WHO")), say("Done."))
    running = hutch.start("run", FLAG, "Go.")
    hutch.await_file("done")
    hutch.guests()[0].kill()
    assert running.finish().code == 0
    assert (model.last.texts("tool")[-1].strip(), proxy.paths.count("/build")) == ("first", 1)

    write_dockerfile(hutch, mark, "ENV WHO=first")
    assert hutch.sh("true", FLAG, *DEV).code == 0
    hutch.on_host("rm -r box")
    hutch.unset("HUTCH_IMAGE")
    pruned = hutch("prune", "--all")
    assert (pruned.code, "has built" in pruned.err) == (0, False)
    assert hutch.sh("echo $WHO", *DEV).out == "first\n"


@on("native")
def test_mistakes_are_named_before_an_engine_is_asked(hutch):
    def is_refused(code, words, *options):
        outcome = hutch.run(*options)
        assert (outcome.code, words in outcome.json["error"]) == (code, True), outcome

    is_refused(2, "No such file", FLAG)
    hutch.write("box/Dockerfile", "FROM scratch\n")
    is_refused(2, "together with --dockerfile", FLAG, "--image=host")
    is_refused(2, "Is a directory", "--dockerfile=box")
    hutch.on_host("ln -s box alias; ln -s ../secret box/Other; echo FROM scratch >secret")
    is_refused(2, "through a link", "--dockerfile=alias/Dockerfile")
    is_refused(125, "leads out of its folder", "--dockerfile=box/Other")
    hutch.on_host("truncate -s 3g box/large")
    is_refused(125, ".dockerignore", FLAG)

    hutch.write(hutch.home / "config.toml", f'sandbox.dockerfile = "{hutch.project}/box/Other"')
    assert hutch.sh("true").code == 0  # $HUTCH_IMAGE outranks it
    hutch.unset("HUTCH_IMAGE")
    is_refused(125, "box/Other")
