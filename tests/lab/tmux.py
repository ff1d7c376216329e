"""A real terminal: a tmux of its own, whose one pane runs a shell in the test's project.

The shell is sh, which unlike bash never repairs the terminal's modes after a program.
"""

import os
import shlex
import subprocess
import termios
from collections.abc import Callable

from lab.hutch import Hutch
from lab.processes import Process
from lab.wait import eventually

SHELL_PROMPT = "host$"
IDLE = "Ask anything"


class Tmux:
    def __init__(self, hutch: Hutch, columns: int = 80, rows: int = 24) -> None:
        self.hutch = hutch
        self._env = hutch.env | {"LANG": "C.UTF-8", "PS1": f"{SHELL_PROMPT} "}
        size = ("-x", str(columns), "-y", str(rows))
        config = hutch.write(hutch.root / "tmux.conf", "set -g status off\nset -g escape-time 0\n")
        self._run("-u", "-f", str(config), "new-session", "-d", *size, "sh", "-i")
        self.expect(SHELL_PROMPT)
        self.first_modes = self.modes()

    def _run(self, *args: str, stdin: bytes = b"") -> str:
        printed: bytes = subprocess.run(
            ["tmux", "-S", self.hutch.root / "tmux.sock", *args],
            input=stdin,
            stdout=subprocess.PIPE,
            check=True,
            cwd=self.hutch.project,
            env=self._env,
            **self.hutch.place.user.popen_arguments,
        ).stdout
        return printed.decode()

    def launch(self, *options: str, lead: str = "") -> None:
        """Types the command. `lead` may set variables."""
        self.send(f"clear; {lead} {shlex.join([str(self.hutch.program), *options])}")

    def start(self, *options: str, lead: str = "") -> None:
        self.launch(*options, lead=lead)
        self.expect(IDLE)

    def type(self, text: str) -> None:
        self._run("send-keys", "-l", "--", text)

    def send(self, line: str) -> None:
        """Wait for its effect before typing on: Enter amid a burst of keys is taken as pasted."""
        self.type(line + "\r")

    def take_turn(self, line: str, *texts: str) -> str:
        """Sends the line, and waits for the next prompt with the texts between the two."""

        def is_over(screen: str) -> bool:
            after = screen.rpartition(f"› {line}")
            return all(after[1:]) and all(text in after[2] for text in (*texts, IDLE))

        self.send(line)
        return self.wait_until(is_over)

    def press(self, *keys: str) -> None:
        """By tmux's names for them, such as C-c."""
        self._run("send-keys", *keys)

    def paste(self, text: str) -> None:
        self._run("load-buffer", "-", ";", "paste-buffer", "-p", stdin=text.encode())

    def resize(self, columns: int, rows: int) -> None:
        self._run("resize-window", "-x", str(columns), "-y", str(rows))

    def screen(self, colours: bool = False) -> str:
        return self._run("capture-pane", "-p", *["-e"] * colours)

    def history(self) -> str:
        """The scrollback and the screen, with wrapped lines joined."""
        return self._run("capture-pane", "-p", "-J", "-S", "-")

    def ask(self, name: str) -> str:
        """One of tmux's variables, such as cursor_x."""
        return self._run("display-message", "-p", f"#{{{name}}}").strip()

    def wait_until(self, holds: Callable[[str], object]) -> str:
        """Returns the screen for which it holds."""
        screen = ""

        def look() -> object:
            nonlocal screen
            return holds(screen := self.screen())

        assert eventually(look), f"waited in vain at:\n{screen}"
        return screen

    def expect(self, *texts: str) -> str:
        return self.wait_until(lambda screen: all(text in screen for text in texts))

    def await_shell(self) -> None:
        self.wait_until(lambda screen: screen.rstrip().endswith(SHELL_PROMPT))

    def exit_code(self) -> int:
        self.await_shell()
        self.send("echo status $?.")
        screen = self.wait_until(lambda screen: screen.rstrip().endswith(f".\n{SHELL_PROMPT}"))
        return int(screen.rpartition("status ")[2].partition(".")[0])

    def modes(self) -> object:
        device = os.open(self.ask("pane_tty"), os.O_RDONLY | os.O_NOCTTY)
        try:
            return termios.tcgetattr(device)
        finally:
            os.close(device)

    def client(self) -> Process:
        program = [str(self.hutch.program)]
        return next(each for each in self.hutch.processes() if each.argv[:1] == program)

    def __enter__(self) -> "Tmux":
        return self

    def __exit__(self, *exception: object) -> None:
        """Hangs up, as closing the window does."""
        self._run("kill-server")
