# shellcheck shell=bash
# The Python environment that holds the agent frameworks. Source scripts/lib.sh first.

# shellcheck source=tests/lab/venv.sh
. "$ROOT/tests/lab/venv.sh"

# Sets INTEROP_VENV to an environment that holds tests/interop/requirements.txt.
need_interop_venv() {
    local requirements=$ROOT/tests/interop/requirements.txt python
    INTEROP_VENV=$CACHE/interop-venv/$(sha256sum <"$requirements" | cut -c1-12)
    [ ! -e "$INTEROP_VENV/complete" ] || [ ! -e "$INTEROP_VENV/bin/python" ] || return 0
    need_venv
    # Harbor and the deepagents CLI need 3.12.
    if ! python=$("$VENV/bin/uv" python find --quiet --no-project --system '>=3.12,<3.14' 2>/dev/null); then
        from_conda_forge python python=3.12
        python=$FORGED/bin/python
    fi
    say "Installing the agent frameworks in $INTEROP_VENV"
    "$VENV/bin/uv" venv --quiet --no-project --clear --python "$python" "$INTEROP_VENV"
    "$VENV/bin/uv" pip install --quiet --no-deps --python "$INTEROP_VENV" -r "$requirements"
    touch "$INTEROP_VENV/complete"
}

# Sets HUTCH_TEST_TOOLS to a folder with Docker Compose, unless the docker program has it.
need_compose() {
    export HUTCH_TEST_TOOLS=
    ! docker compose version >/dev/null 2>&1 || return 0
    from_conda_forge compose docker-compose=5.5.1
    HUTCH_TEST_TOOLS=$FORGED/bin
}
