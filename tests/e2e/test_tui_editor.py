"""The terminal UI's editor and history, in tmux."""

import json

from lab.replies import say
from lab.tmux import IDLE


def test_the_caret_follows_emoji_however_wide_the_terminal_draws_them(tmux):
    text = "\U0001f44d\U0001f3fd\U0001f44d\U0001f3fd\u2764\ufe0f."
    tmux.type(f"clear; printf '> %s' {text}; read line\r")
    tmux.wait_until(lambda screen: screen.startswith("> ") and screen.rstrip().endswith("."))
    behind = tmux.ask("cursor_x")
    tmux.send("")
    tmux.await_shell()
    tmux.start()
    tmux.type(text)
    tmux.wait_until(lambda screen: IDLE not in screen and tmux.ask("cursor_x") == behind)


def test_paths_complete_when_the_keepers_socket_has_a_long_path(hutch, tmux):
    hutch.write("docs/guide.txt", "")
    deep = hutch.mkdir(hutch.runtime_dir / ("d" * 110), mode=0o700)
    tmux.start(lead=f"XDG_RUNTIME_DIR={deep}")
    tmux.type("@gui")
    tmux.expect("@docs/guide.txt")


def test_a_long_paste_is_sent_whole_and_recalled_until_its_conversation_goes(hutch, model, tmux):
    text = "\n".join(f"line {number}" for number in range(120))
    model.script(say("Got it."))
    tmux.start()
    tmux.paste(text)
    tmux.expect("[pasted 120 lines]")
    tmux.send("")
    tmux.expect("Got it.", IDLE)
    assert model.last.texts("user")[-1].endswith(text)
    tmux.press("C-d")
    tmux.await_shell()

    tmux.start()
    tmux.press("C-r")
    tmux.type("line 77")
    tmux.expect("search: line 77", "line 76")
    tmux.press("C-g", "C-d")
    tmux.await_shell()

    (file,) = hutch.root.rglob("history/*.jsonl")
    entry = json.loads(file.read_text().splitlines()[1])
    assert entry["text"] == text
    tmux.launch("session", "rm", entry["conversation"])
    tmux.expect("hutch: removed")
    assert "line 77" not in file.read_text()
