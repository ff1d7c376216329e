#include "agent/digest.h"

#include "agent/gauge.h"
#include "core/mem.h"
#include "core/strv.h"

#define ENTRY_WEIGHT_MIN (3 * GAUGE_NOTE_WEIGHT)

static char *describe(const struct message *message) {
    SCOPED(buf) struct buf entry = BUF_INIT(SIZE_MAX / 2); /* it is in memory already */
    struct span text = span_trim(span_of(message->text));
    const char *speaker = message->role == ROLE_TOOL        ? "Result"
                          : message->role == ROLE_ASSISTANT ? "Agent"
                          : message->mark == MARK_TASK      ? "User"
                                                            : "Note";

    if (text.len > 0 || message->call_count == 0) {
        buf_printf(&entry, "%s: %s", speaker, message->images ? "[image] " : "");
        buf_add(&entry, text);
    }
    for (size_t i = 0; i < message->call_count; i++) {
        buf_printf(&entry, "%sCall: %s ", entry.len > 0 ? "\n" : "", message->calls[i].name);
        json_write(&entry, message->calls[i].arguments);
    }
    return buf_take(&entry);
}

static void write_entries(const struct strv *entries, uint64_t weight, struct buf *out) {
    SCOPED(mem) uint64_t *weights = xcalloc(entries->count + 1, sizeof *weights);
    size_t first = entries->count;

    weight -= MIN(weight, GAUGE_NOTE_WEIGHT / 2);
    for (uint64_t least = 0; first > 0; first--) {
        weights[first - 1] = gauge_weigh_text(span_of(entries->items[first - 1])) + 1;
        least += MIN(weights[first - 1], ENTRY_WEIGHT_MIN);
        if (least > weight) {
            break;
        }
    }
    if (first > 0) {
        buf_add_text(out, "[older steps left out]\n");
    }
    uint64_t cap = gauge_share(weights + first, entries->count - first, weight);
    for (size_t i = first; i < entries->count; i++) {
        gauge_cut(out, span_of(entries->items[i]), cap - 1);
        buf_add_char(out, '\n');
    }
}

/* The last summary stands for all that came before it, and so gets up to half of the room. */
void digest_write(const struct triage *triage, bool has_tasks, uint64_t weight, struct buf *out) {
    SCOPED(strv) struct strv tasks = {0};
    SCOPED(strv) struct strv steps = {0};
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX / 2);
    struct span notes = {0}, heading;

    for (size_t i = 1; i < triage->history->count; i++) {
        const struct message *message = &triage->history->messages[i];
        if (message->mark == MARK_SUMMARY) {
            notes = span_of(message->text);
            span_split(&notes, '\n', &heading);
        } else if (triage->caps[i] == TRIAGE_REMOVED && message->mark != MARK_SURVEY) {
            strv_push(&steps, describe(message));
        } else if (has_tasks && message->mark == MARK_TASK) {
            strv_push(&tasks, describe(message));
        }
    }
    write_entries(&tasks, weight / 4, &text);
    if (notes.len > 0) {
        buf_add_text(&text, has_tasks ? "Earlier notes: " : "");
        gauge_cut(&text, span_trim(notes), weight / 2);
        buf_add_char(&text, '\n');
    }
    write_entries(&steps, weight - MIN(weight, gauge_weigh_text(buf_span(&text))), &text);
    gauge_cut(out, span_trim(buf_span(&text)), weight);
}
