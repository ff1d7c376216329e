#include "front/refusals.h"

#include "core/mem.h"

#define LINES_MAX 50

/* No rule has a quote in it, but brackets, stars and "!" mean something to shells. */
char *refusals_cure(const char *rule, bool has_commands) {
    const char *quote = strpbrk(rule, "[]*!") ? "'" : "";

    return has_commands ? xasprintf("/net allow %s", rule)
                        : xasprintf("--allow %s%s%s", quote, rule, quote);
}

void refusals_describe(struct refusals *refusals, const struct gate_record *record,
                       struct buf *out) {
    SCOPED(mem)
    char *cure = *record->cure ? refusals_cure(record->cure, refusals->has_commands) : NULL;

    if (refusals->count < LINES_MAX) {
        buf_printf(out, "%s %s: %s%s%s\n",
                   record->outcome == GATE_BLOCKED ? "blocked" : "could not reach",
                   RECORD_TARGET(record), record->reason, cure ? ". To let it through: " : "",
                   cure ? cure : "");
    } else if (refusals->count == LINES_MAX) {
        buf_printf(out, "and more hosts; %s lists them\n",
                   refusals->has_commands ? "/net" : "`hutch net log`");
    }
    if (refusals->count++ == 0 && refusals->hindrance) {
        buf_printf(out, "the network is off because %s\n", refusals->hindrance);
    }
}

void refusals_tell(struct refusals *refusals, struct console *console,
                   const struct gate_record *record) {
    SCOPED(buf) struct buf text = BUF_INIT(16 * KIB);

    refusals_describe(refusals, record, &text);
    for (struct span rest = buf_span(&text), line; span_split(&rest, '\n', &line);) {
        console_line(console, STYLE_PLAIN, "hutch: %.*s", SPAN_ARG(line));
    }
}
