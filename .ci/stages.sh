# shellcheck shell=bash
# Runs commands as named stages, some beside others, and times them. Source scripts/lib.sh first,
# and set SCRATCH to a folder.

declare -A stage_pids=()

# launch NAME COMMAND...
# As a job, since `set -e` has no effect within a function whose status is tested. The job is a
# process group, so that it can be ended whole.
launch() {
    set -m
    (
        stage_name=$1 stage_began=$SECONDS
        trap 'note_time "$stage_name" "$stage_began" $?' EXIT
        trap 'exit 143' TERM
        "${@:2}"
    ) </dev/null &
    stage_pids[$1]=$!
    set +m
}

clock() {
    printf '%2d:%02d' $(($1 / 60)) $(($1 % 60))
}

# The CPU time is that of the processes that were waited for, so it leaves out engines and sandboxes.
note_time() {
    local verdicts=([0]=ok [143]=ended) stat
    local verdict=${verdicts[$3]:-FAILED}
    read -ra stat <"/proc/$BASHPID/stat"
    printf '%s  %s  %s  %-6s  %s\n' "$(clock "$2")" "$(clock $((SECONDS - $2)))" \
        "$(clock $(((stat[15] + stat[16]) / $(getconf CLK_TCK))))" "$verdict" "$1" >>"$SCRATCH/times"
}

# start NAME COMMAND...
# Goes on at once. What the stage prints is kept until `finish`.
start() {
    say "Starting: $1"
    launch "$@" >"$SCRATCH/$1.log" 2>&1
}

# finish NAME...
# Waits for all of these, and ends the run if any failed.
finish() {
    local name failed=()
    for name in "$@"; do
        wait "${stage_pids[$name]}" || failed+=("$name")
        unset 'stage_pids[$name]'
        if [ -s "$SCRATCH/$name.log" ]; then
            say "Finished: $name"
            cat "$SCRATCH/$name.log"
        fi
    done
    [ ${#failed[@]} = 0 ] || die "these stages failed: ${failed[*]}"
}

# stage NAME COMMAND...
# Shows its output as it comes, and waits for it.
stage() {
    say "Running: $1"
    launch "$@"
    finish "$1"
}

# idly COMMAND...
# For a stage that should use only the time in which others wait.
idly() {
    renice -n 19 -p "$BASHPID" >/dev/null
    "$@"
}

# Ends the stages that still run, and prints the times.
end_stages() {
    local pid
    for pid in "${stage_pids[@]}"; do
        kill -- "-$pid" 2>/dev/null || true
    done
    wait
    say "Stages, in $(clock "$SECONDS")"
    echo "start   took    CPU"
    [ ! -e "$SCRATCH/times" ] || sort "$SCRATCH/times"
}
