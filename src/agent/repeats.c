#include "agent/repeats.h"

#include "tools/tool.h"

#define TURNS_KEPT 12

/* The second time may be a fair retry. */
#define TIMES_TO_TELL 3

/* A call that takes this long may be waiting for something. */
#define WAIT_MS 1000

void repeats_drop(struct repeats *repeats) {
    json_decref(repeats->turns);
    json_decref(repeats->turn);
}

/* A command that fails is no failure of its tool, and shows only in the last line. */
static bool tells_of_failure(struct span result) {
    struct span last = span_last_line(result);

    return span_starts(last, "[exit status ") || span_starts(last, "[timed out ");
}

static unsigned count_turns_with(const json_t *turns, const json_t *entry) {
    unsigned count = 0;

    for (size_t i = 0; i < json_array_size(turns); i++) {
        const json_t *turn = json_array_get(turns, i);
        size_t at = 0;
        while (at < json_array_size(turn) && !json_equal(json_array_get(turn, at), entry)) {
            at++;
        }
        count += at < json_array_size(turn);
    }
    return count;
}

/* Returns the length of the shortest cycle that has come round often enough to tell of, or 0. */
static unsigned end_turn(struct repeats *repeats) {
    size_t count = json_array_size(repeats->turns);
    unsigned cycle = 0;

    for (unsigned period = REPEATS_PERIOD_MAX; period > 0; period--) {
        bool is_same = period <= count &&
                       json_equal(repeats->turn, json_array_get(repeats->turns, count - period));
        repeats->streaks[period] = is_same ? repeats->streaks[period] + 1 : 0;
        cycle = repeats->streaks[period] >= (TIMES_TO_TELL - 1) * period ? period : cycle;
    }
    if (count == TURNS_KEPT) {
        json_array_remove(repeats->turns, 0);
    }
    json_array_append_new(repeats->turns, json_take(&repeats->turn));

    bool is_futile = repeats->since_failure > 0 && repeats->since_failure <= cycle;
    repeats->futile_turns = is_futile ? repeats->futile_turns + 1 : 0;
    repeats->since_failure += repeats->since_failure > 0;
    return cycle;
}

void repeats_watch(struct repeats *repeats, const struct repeat *repeat, struct buf *result) {
    const struct tool_call *call = repeat->call;
    json_t *entry = json_pack("[o, O, o]", json_text_of(call->name), call->arguments,
                              json_text(buf_span(result)));
    bool failed = repeat->is_error || tells_of_failure(buf_span(result));
    unsigned failures = failed ? 1 + count_turns_with(repeats->turns, entry) : 0;

    repeats->turns = repeats->turns ? repeats->turns : json_array();
    repeats->turn = repeats->turn ? repeats->turn : json_array();
    json_array_append_new(repeats->turn, entry);
    repeats->since_failure = failed ? 1 : repeats->since_failure;
    repeats->futile_turns = repeat->took_ms >= WAIT_MS ? 0 : repeats->futile_turns;

    unsigned cycle = repeat->ends_turn ? end_turn(repeats) : 0;
    if (failures >= TIMES_TO_TELL) {
        tool_end_line(result);
        buf_printf(
            result,
            "[This same %s call has now failed in the same way %u times%s. Repeating it will "
            "not help: find the cause, try another way, or stop and say what blocks you.]",
            call->name, failures, failures > TURNS_KEPT ? " or more" : "");
    } else if (cycle > 0) {
        tool_end_line(result);
        buf_printf(result,
                   "[You have repeated the same %s with the same results %u times. Use what you "
                   "have, or do something different. If you are waiting, wait longer.]",
                   cycle > 1 ? "cycle of calls" : "calls", repeats->streaks[cycle] / cycle + 1);
    }
}
