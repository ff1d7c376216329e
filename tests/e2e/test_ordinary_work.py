"""Real toolchains under the filter."""

import pytest

from lab.marks import on, slow
from lab.toolchains import toolchain_options

POOL = """\
import multiprocessing, sqlite3
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        (value,) = pool.map(abs, [-42])
    database = sqlite3.connect("a.db")
    database.executescript(f"pragma journal_mode=wal; create table t as select {value} as v")
    print(*database.execute("select v from t").fetchone())
"""

SERVER = """\
const server = require("http").createServer((_, response) => response.end("42"));
server.listen(80, "127.0.0.1", () => require("http").get("http://127.0.0.1/", (response) =>
  response.on("data", async (data) => {
    await require("fs").promises.writeFile("out", data);
    console.log(require("child_process").execSync("cat out").toString());
    process.exit();
  })));
"""

# The program that must be installed, the project's files, and a script that prints 42.
JOBS = {
    "make": (
        {
            "a.c": '#include <stdio.h>\nint main(void) { puts("42"); }\n',
            "Makefile": "a: a.c\n\tgcc -pthread -fsanitize=address -o a a.c\n",
        },
        "make -s -j2 && ./a",
    ),
    "git": (
        {"a": "42\n"},
        "cp -r . /tmp/r && cd /tmp/r && git init -q --shared && git add a && git commit -qm a && "
        "git gc -q && git clone -q . ../copy && cat ../copy/a",
    ),
    "python3": ({"pool.py": POOL}, "python3 pool.py"),
    "node": ({"server.js": SERVER}, "node server.js"),
    "javac": (
        {"A.java": "class A { public static void main(String[] a) { System.out.println(42); } }"},
        "javac A.java && java A",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n',
            "src/main.rs": 'fn main() { println!("{}", 6 * 7); }\n',
        },
        "cargo run -q --offline",
    ),
}


@on("docker-user", "native-user", "native-root")
@pytest.mark.parametrize("name", JOBS)
@slow
def test_a_toolchain_works(hutch, name):
    files, script = JOBS[name]
    for path, content in files.items():
        hutch.write(path, content)
    outcome = hutch.sh(script, *toolchain_options(hutch, name))
    assert (outcome.code, outcome.out) == (0, "42\n"), outcome
