#include "front/refusals.h"

#include "core/mem.h"

#define LINES_MAX 50

/* No rule has a quote in it, but brackets, stars and "!" mean something to shells. */
char *refusals_flag(const char *rule) {
    const char *quote = strpbrk(rule, "[]*!") ? "'" : "";

    return xasprintf("--allow %s%s%s", quote, rule, quote);
}

void refusals_tell(struct refusals *refusals, struct console *console,
                   const struct gate_record *record) {
    SCOPED(mem) char *flag = *record->cure ? refusals_flag(record->cure) : NULL;

    if (refusals->count < LINES_MAX) {
        console_line(console, STYLE_PLAIN, "hutch: %s %s: %s%s%s",
                     record->outcome == GATE_BLOCKED ? "blocked" : "could not reach",
                     RECORD_TARGET(record), record->reason, flag ? ". To let it through: " : "",
                     flag ? flag : "");
    } else if (refusals->count == LINES_MAX) {
        console_line(console, STYLE_PLAIN, "hutch: and more hosts; `hutch net log` lists them");
    }
    if (refusals->count++ == 0 && refusals->hindrance) {
        console_line(console, STYLE_PLAIN, "hutch: the network is off because %s",
                     refusals->hindrance);
    }
}
