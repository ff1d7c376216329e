#include "gate/sniff.h"

#include <ctype.h>

#define HTTP2_PREFACE "pri * http/2"

#define TLS_HANDSHAKE 22
#define TLS_MAJOR 3
#define TLS_HEADER_SIZE 5
#define TLS_CLIENT_HELLO 1

/* Servers pass over some records that come before the hello, such as warnings. */
static bool is_tls_record(unsigned char type) {
    return type >= 20 && type <= 24;
}

static bool is_in_method(unsigned char c) {
    return isascii(c) && (isalnum(c) || (c != '\0' && strchr("!#$%&'*+-.^_`|~", c)));
}

static bool has_just_seen(const struct sniffer *sniffer, const char *text) {
    return span_ends((struct span){sniffer->recent, sizeof sniffer->recent}, text);
}

/* What follows a first word and a blank. The oldest requests name no version. */
static enum protocol sniff_line(struct sniffer *sniffer, unsigned char c) {
    if (sniffer->seen == strlen(HTTP2_PREFACE) && has_just_seen(sniffer, HTTP2_PREFACE)) {
        return PROTOCOL_NAMELESS;
    }
    bool has_version =
        isdigit(c) &&
        span_ends((struct span){sniffer->recent, sizeof sniffer->recent - 1}, "http/");
    if (has_version || (sniffer->state == SNIFF_TARGET && (has_just_seen(sniffer, "http://") ||
                                                           has_just_seen(sniffer, "https://")))) {
        return PROTOCOL_HTTP1;
    }
    if (sniffer->state == SNIFF_GAP && !isspace(c)) {
        sniffer->state = SNIFF_TARGET;
    } else if (sniffer->state == SNIFF_TARGET && isspace(c)) {
        sniffer->state = SNIFF_REST;
    }
    sniffer->has_path |= sniffer->state == SNIFF_TARGET && (c == '/' || c == '*');
    if (c != '\n') {
        return PROTOCOL_UNKNOWN;
    }
    return sniffer->has_path ? PROTOCOL_NAMELESS : PROTOCOL_OTHER;
}

/* Some servers take a hello in a record of any version. But a message that starts with its length,
 * as MongoDB's do, may look like such a record, so that is not enough to go by. */
static enum protocol sniff_record(const struct sniffer *sniffer, unsigned char c) {
    if (sniffer->seen == 2 && c == TLS_MAJOR) {
        return PROTOCOL_TLS;
    }
    if (sniffer->recent[sizeof sniffer->recent - sniffer->seen] != TLS_HANDSHAKE) {
        return PROTOCOL_OTHER;
    }
    if (sniffer->seen <= TLS_HEADER_SIZE) {
        return PROTOCOL_UNKNOWN;
    }
    return c == TLS_CLIENT_HELLO ? PROTOCOL_TLS : PROTOCOL_OTHER;
}

static enum protocol sniff_byte(struct sniffer *sniffer, unsigned char c) {
    memmove(sniffer->recent, sniffer->recent + 1, sizeof sniffer->recent - 1);
    sniffer->recent[sizeof sniffer->recent - 1] = (char)tolower(c);
    if (sniffer->seen++ == 0 && is_tls_record(c)) {
        sniffer->state = SNIFF_RECORD;
        return PROTOCOL_UNKNOWN;
    }
    switch (sniffer->state) {
    case SNIFF_RECORD:
        return sniff_record(sniffer, c);
    case SNIFF_BLANKS:
        sniffer->state = isspace(c) ? SNIFF_BLANKS : SNIFF_METHOD;
        return isspace(c) || is_in_method(c) ? PROTOCOL_UNKNOWN : PROTOCOL_OTHER;
    case SNIFF_METHOD:
        sniffer->state = isspace(c) ? SNIFF_GAP : SNIFF_METHOD;
        return (isspace(c) && c != '\n') || is_in_method(c) ? PROTOCOL_UNKNOWN : PROTOCOL_OTHER;
    default:
        return sniff_line(sniffer, c);
    }
}

enum protocol sniff(struct sniffer *sniffer, struct span bytes) {
    enum protocol protocol = PROTOCOL_UNKNOWN;

    for (size_t i = 0; i < bytes.len && protocol == PROTOCOL_UNKNOWN; i++) {
        protocol = sniff_byte(sniffer, (unsigned char)bytes.ptr[i]);
    }
    return protocol;
}

/* Whether the one starts with the other. */
static bool agrees(struct span bytes, const char *text) {
    return span_equal(span_head(bytes, strlen(text)), span_head(span_of(text), bytes.len));
}

bool sniff_is_worth_waiting(struct span start) {
    static const char *const methods[] = {"GET ",    "HEAD ",  "POST ",   "PUT ",
                                          "DELETE ", "PATCH ", "OPTIONS "};

    for (size_t i = 0; i < COUNT(methods); i++) {
        struct span target = span_after(start, strlen(methods[i]));
        if (agrees(start, methods[i]) && (agrees(target, "/") || agrees(target, "http"))) {
            return true;
        }
    }
    return agrees(start, "\x16");
}
