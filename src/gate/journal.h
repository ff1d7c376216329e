/*
 * journal.h - what became of a sandbox's connections, added up by target and outcome. No I/O.
 */
#pragma once

#include "gate/message.h"
#include "gate/target.h"

#define JOURNAL_MAX 1000
#define REASON_SIZE 256

/* How one connection fared. The texts are as in a gate_record. */
struct fate {
    enum gate_outcome outcome;
    struct target target;
    char reason[REASON_SIZE];
    char cure[TARGET_TEXT_SIZE];
};

/* Makes the reason printable ASCII, since parts of it come from outside. */
void fate_set_reason(struct fate *fate, const char *format, ...) PRINTF(2);

/* It borrows the fate's texts. */
struct gate_record fate_record(const struct fate *fate);

struct tally {
    struct fate latest;
    uint64_t count, sent_bytes, received_bytes, last_time_s;
};

/* Starts zeroed. */
struct journal {
    struct tally **tallies;
    size_t count;
};

void journal_drop(struct journal *journal);

/* The tally lives as long as the journal. */
struct tally *journal_add(struct journal *journal, const struct fate *fate);

struct gate_record journal_record(const struct journal *journal, size_t index);
