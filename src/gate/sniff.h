/*
 * sniff.h - tells from a client's first bytes which protocol it speaks. No I/O; nothing is trusted.
 *
 * Whatever a lenient server might take for TLS or HTTP counts as that, so that no name gets past
 * unchecked in a request that is only slightly wrong.
 */
#pragma once

#include "core/span.h"

enum protocol {
    PROTOCOL_UNKNOWN, /* as yet */
    PROTOCOL_TLS,
    PROTOCOL_HTTP1,
    PROTOCOL_NAMELESS, /* HTTP whose host cannot be read: 2 in the clear, or 0.9 */
    PROTOCOL_OTHER,
};

/* Starts zeroed. */
struct sniffer {
    enum {
        SNIFF_BLANKS,
        SNIFF_RECORD,
        SNIFF_METHOD,
        SNIFF_GAP,
        SNIFF_TARGET,
        SNIFF_REST
    } state;
    size_t seen;
    bool has_path;
    char recent[12]; /* the last bytes, in lower case */
};

/* Takes the bytes that follow those it has seen, for as long as the protocol is unknown. */
enum protocol sniff(struct sniffer *sniffer, struct span bytes);

/* Whether these first bytes, of a protocol still unknown, are best held back until more come.
 * Others must go on at once: their client may be waiting for an answer. */
bool sniff_is_worth_waiting(struct span start);
