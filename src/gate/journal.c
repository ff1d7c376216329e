#include "gate/journal.h"

#include <time.h>

#include "core/mem.h"

void fate_set_reason(struct fate *fate, const char *format, ...) {
    va_list args;

    va_start(args, format);
    vsnprintf(fate->reason, sizeof fate->reason, format, args);
    va_end(args);
    for (char *c = fate->reason; *c; c++) {
        if ((unsigned char)*c < ' ' || (unsigned char)*c > '~') {
            *c = '?';
        }
    }
}

struct gate_record fate_record(const struct fate *fate) {
    return (struct gate_record){.outcome = fate->outcome,
                                .host = fate->target.host,
                                .port = fate->target.port,
                                .reason = fate->reason,
                                .cure = fate->cure,
                                .count = 1,
                                .last_time_s = (uint64_t)time(NULL)};
}

void journal_drop(struct journal *journal) {
    for (size_t i = 0; i < journal->count; i++) {
        free(journal->tallies[i]);
    }
    free(journal->tallies);
}

static struct tally *find(const struct journal *journal, const struct fate *fate) {
    for (size_t i = 0; i < journal->count; i++) {
        struct tally *tally = journal->tallies[i];
        if (tally->latest.outcome == fate->outcome &&
            target_equal(&tally->latest.target, &fate->target)) {
            return tally;
        }
    }
    return NULL;
}

struct tally *journal_add(struct journal *journal, const struct fate *fate) {
    static const struct fate others = {.reason = "the log is full"};
    struct tally *tally = find(journal, fate);

    if (!tally && journal->count >= JOURNAL_MAX) {
        fate = &others;
        tally = find(journal, fate);
    }
    if (!tally) {
        journal->tallies = xgrow(journal->tallies, journal->count, sizeof(struct tally *));
        tally = journal->tallies[journal->count++] = xcalloc(1, sizeof *tally);
    }
    tally->latest = *fate;
    tally->count++;
    tally->last_time_s = (uint64_t)time(NULL);
    return tally;
}

struct gate_record journal_record(const struct journal *journal, size_t index) {
    const struct tally *tally = journal->tallies[index];
    struct gate_record record = fate_record(&tally->latest);

    record.count = tally->count;
    record.sent_bytes = tally->sent_bytes;
    record.received_bytes = tally->received_bytes;
    record.last_time_s = tally->last_time_s;
    return record;
}
