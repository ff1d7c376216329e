# shellcheck shell=bash
# The agents that hutch is measured against, each in a Python environment of its own.
# Source scripts/lib.sh first.

# shellcheck source=tests/lab/venv.sh
. "$ROOT/tests/lab/venv.sh"

# need_peer NAME REQUIREMENTS
# The copy of the requirements marks the environment as complete.
need_peer() {
    local home=$CACHE/$1
    ! cmp -s "$2" "$home/requirements.txt" || return 0
    need_venv
    say "Installing $1 in $home"
    "$VENV/bin/uv" venv --quiet --no-project --clear --python "$VENV" "$home"
    "$VENV/bin/uv" pip install --quiet --compile-bytecode --python "$home" -r "$2"
    cp "$2" "$home/requirements.txt"
}

need_mini() {
    need_peer mini-swe-agent "$ROOT/bench/tasks/requirements.txt"
    export MINI_PROGRAM=$CACHE/mini-swe-agent/bin/mini
}

need_pydantic_deep() {
    need_peer pydantic-deep "$ROOT/bench/pydantic-deep.txt"
    export PYDANTIC_DEEP_PROGRAM=$CACHE/pydantic-deep/bin/pydantic-deep
}
