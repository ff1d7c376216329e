# shellcheck shell=bash
# Runs llama-server for as long as this process lives.

SERVER_LOG=$CACHE/llama-server.log
SERVER_START_SECONDS=600

# start_server PROGRAM MODEL_FILE [FLAG...]
# Returns once the model is loaded, with HUTCH_BASE_URL and HUTCH_API_KEY exported.
start_server() {
    local name port key
    name=$(basename "$2" .gguf)
    port=$(free_port)
    key=$(python3 -c 'import secrets; print(secrets.token_hex(24))')
    say "Starting $name on port $port"
    # A server of another run keeps the file that it opened.
    rm -f "$SERVER_LOG"
    # Every user of the machine can reach the port and read the arguments, but not the environment.
    LLAMA_API_KEY=$key "$ROOT/scripts/model/tether" $$ "$1" --model "$2" --alias "$name" \
        --host 127.0.0.1 --port "$port" --jinja --parallel 1 "${@:3}" \
        </dev/null >"$SERVER_LOG" 2>&1 &
    await_server $! "http://127.0.0.1:$port/health"
    export HUTCH_BASE_URL=http://127.0.0.1:$port/v1 HUTCH_API_KEY=$key
}

# Below 32768, so that the kernel does not give it to another program before the server has bound it.
free_port() {
    python3 -c '
import contextlib, random, socket
for port in random.sample(range(10000, 32768), 1000):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        print(port)
        break'
}

# await_server PID HEALTH_URL
await_server() {
    local deadline=$((SECONDS + SERVER_START_SECONDS))
    until curl --fail --silent --noproxy '*' --max-time 2 --output /dev/null "$2"; do
        if ! kill -0 "$1" 2>/dev/null || [ $SECONDS -ge $deadline ]; then
            tail -n 10 "$SERVER_LOG" >&2
            die "llama-server did not start: see $SERVER_LOG"
        fi
        sleep 0.2
    done
}
