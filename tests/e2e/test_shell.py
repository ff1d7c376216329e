"""The bash tool: what carries over between calls, when a call ends, and what it returns."""

import re

import pytest

from lab.marks import conformance, in_both_builds
from lab.replies import bash, calls, say, tool

pytestmark = conformance


def wait_for(path):
    return f"until [ -e {path} ]; do sleep 0.02; done"


def test_output_is_merged_in_order_and_only_failure_shows_a_status(hutch):
    fine, failed = hutch.use(bash("echo 1; echo 2 >&2; echo 3"), bash("printf oops; exit 3"))
    assert fine.splitlines() == ["1", "2", "3"]
    assert failed.splitlines() == ["oops", "[exit status 3]"]


def test_the_directory_and_exported_variables_carry_over(hutch):
    *_, first, _, second = hutch.use(
        bash("mkdir 'a dir' && cd 'a dir' && export KEPT=$'x y\\n\"z' GONE=1; PLAIN=1"),
        bash('echo "$PWD|$KEPT|$GONE|$PLAIN"'),
        bash("unset GONE; cd /tmp; exit 1"),
        bash('echo "$PWD|${GONE-unset}"'),
    )
    assert first.strip() == '/workspace/a dir|x y\n"z|1|'
    assert second.strip() == "/tmp|unset"


def test_a_deleted_directory_does_not_wedge_the_shell(hutch):
    _, told, after = hutch.use(
        bash("mkdir gone && cd gone && rmdir ../gone"), bash("touch misplaced"), bash("pwd")
    )
    assert "/workspace/gone" in told
    assert not (hutch.project / "misplaced").exists()
    assert after.strip() == "/workspace"


def test_nothing_that_a_call_does_to_its_shell_spoils_the_next(hutch):
    check = bash("false; echo ok$UNSET")
    strict, *results = hutch.use(
        bash("set -euo pipefail; false"),
        check,
        bash("exec >/dev/null 2>&1"),
        check,
        bash("trap 'echo bye' EXIT; set -x; exec true"),
        check,
        bash("kill -KILL $$"),
        check,
        bash("echo 'unclosed"),
        check,
        bash("export PATH=/nowhere"),
        check,
    )
    assert strict.endswith("[exit status 1]")
    assert [result.strip() for result in results[::2]] == ["ok"] * 6


def test_a_heredoc_with_no_final_newline_is_run_whole(hutch):
    hutch.use(bash("true && cat >f <<'E'\na $b\nE"))
    assert hutch.read("f") == b"a $b\n"


def test_a_command_may_be_larger_than_an_argument(hutch):
    text = "0123456789" * 20_000
    hutch.use(bash(f"echo {text} >big"))
    assert hutch.read("big") == text.encode() + b"\n"


def test_there_is_no_input_and_no_terminal(hutch):
    reading, opening = hutch.use(bash("read x; cat; echo end"), bash(": </dev/tty"))
    assert reading.strip() == "end"
    assert "[exit status" in opening


def test_programs_inherit_only_the_standard_streams(hutch):
    (result,) = hutch.use(bash("ls /proc/self/fd"))
    assert result.split() == ["0", "1", "2", "3"]  # 3 is the folder that ls reads


def test_git_starts_no_pager_and_no_editor(hutch):
    hutch.on_host("""
        git init -q
        git config user.name Test && git config user.email test@example.com
        git commit -q --allow-empty -m first
        git config core.pager 'sleep 600' && git config core.editor 'sleep 600 #'
    """)
    log, commit = hutch.use(bash("git --paginate log"), bash("git commit --allow-empty"))
    assert "first" in log
    assert "[exit status 1]" in commit


def test_a_call_ends_with_its_shell_though_a_child_keeps_printing(hutch):
    first, second = hutch.use(
        bash("(while :; do echo tick; sleep 0.01; done) & echo up"), bash("sleep 0.2; echo next")
    )
    assert "up" in first.split()
    assert second.strip() == "next"


def test_a_background_job_lives_on_and_may_print_freely(hutch):
    _, result = hutch.use(
        bash(f"({wait_for('/tmp/go')}; seq 200000 && touch /tmp/alive) &"),
        bash(f"touch /tmp/go; {wait_for('/tmp/alive')}; echo alive"),
    )
    assert result.strip() == "alive"


def test_a_server_started_in_one_call_answers_in_the_next(hutch):
    hutch.write("page.txt", "served\n")
    _, result = hutch.use(
        bash("python3 -m http.server --bind 127.0.0.1 8000 &"),
        bash("until curl -s http://localhost:8000/page.txt; do sleep 0.05; done"),
    )
    assert result.strip() == "served"


def test_a_timeout_kills_all_of_its_own_call_and_nothing_else(hutch):
    stubborn = "sh -c 'trap \"\" TERM; echo $$ >>/tmp/pids; exec sleep 600'"
    _, timed_out, survivors = hutch.use(
        bash("sleep 600 & echo $! >/tmp/earlier"),
        bash(f"echo partial; (setsid {stubborn} &); {stubborn} & wait", timeout=2),
        bash(
            "wc -l </tmp/pids; for pid in $(cat /tmp/pids); do test ! -e /proc/$pid || echo alive;"
            "done; kill -0 $(cat /tmp/earlier) && echo spared"
        ),
    )
    assert timed_out.startswith("partial\n")
    assert "[timed out after 2 s" in timed_out.splitlines()[-1]
    assert survivors.split() == ["2", "spared"]


def test_the_default_timeout_is_a_setting(hutch):
    (result,) = hutch.use(bash("sleep 600"), options=("--command-timeout", "0.5"))
    assert "[timed out after 0.5 s" in result


def test_long_output_keeps_head_and_tail_and_the_whole_is_in_a_file(hutch, model):
    def read_the_whole():
        path = re.search(r"/tmp/\S*output/[\w.-]*\w", model.last.texts("tool")[0])[0]
        middle = tool("read_file", path=path, offset=50_000, limit=1)
        return calls(bash(f"seq 100000 | cmp - {path} && echo same"), middle)

    model.script(calls(bash("seq 100000")), read_the_whole, say("Done."))
    assert hutch.run().code == 0
    cut, compared, middle = model.last.texts("tool")
    assert cut.startswith("1\n2\n3\n")
    assert cut.split()[-2:] == ["99999", "100000"]
    assert 20_000 < len(cut) < 35_000
    assert compared.strip() == "same"
    assert "50000\t50000" in middle


@in_both_builds
def test_a_flood_of_output_fills_neither_memory_nor_disk(hutch, model):
    peaks_kib = []

    def measure_then(reply):
        def step():
            peaks_kib.append(max(each.kibibytes("status", "VmHWM") for each in hutch.own()))
            return reply

        return step

    model.script(
        measure_then(calls(bash("yes 0123456789 | head -c 200000000; echo; echo last"))),
        measure_then(
            calls(bash("cat /tmp/hutch-output/* /tmp/.hutch-*/output/* 2>/dev/null | wc -c"))
        ),
        say("Done."),
    )
    assert hutch.run().code == 0
    flood, kept_bytes = model.last.texts("tool")
    assert flood.split()[-1] == "last"
    assert 60 << 20 < int(kept_bytes) <= 64 << 20
    assert peaks_kib[1] - peaks_kib[0] < 32 << 10


def test_binary_output_becomes_valid_text(hutch):
    (result,) = hutch.use(bash(r"printf 'a\0b\377c\355\240\200d'"))
    assert re.fullmatch("a.*b.+c.+d", result.strip())


def test_a_character_split_between_writes_is_whole(hutch):
    (result,) = hutch.use(bash(r"printf '\360\237'; sleep 0.2; printf '\220\207'"))
    assert result.strip() == "🐇"


@pytest.mark.parametrize("padding", range(4))
def test_long_output_is_cut_between_characters(hutch, padding):
    hutch.write("rabbits", "x" * padding + "🐇" * 50_000 + "x" * padding)
    (result,) = hutch.use(bash("cat rabbits"))
    assert 1000 < result.count("🐇") < 10_000
    assert "\N{REPLACEMENT CHARACTER}" not in result
