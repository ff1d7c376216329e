#include "gate/refusal.h"

#include "core/buf.h"

static void set_cure(struct fate *fate, const struct target *target, bool needs_port) {
    bool is_usual =
        !needs_port && !target->is_address && (target->port == 80 || target->port == 443);

    snprintf(fate->cure, sizeof fate->cure, "%s", is_usual ? target->host : TARGET_TEXT(target));
}

struct fate refusal_of(const struct target *target, enum verdict verdict,
                       const struct address *address) {
    struct fate fate = {.outcome = GATE_BLOCKED, .target = *target};
    struct target culprit = *target;

    if (address) {
        target_set_address(&culprit, address);
    }
    bool is_indirect = !target_equal(&culprit, target);
    if (verdict == VERDICT_OFFLINE) {
        fate_set_reason(&fate, "the network is off (--net none)");
    } else if (verdict == VERDICT_UNLISTED) {
        fate_set_reason(&fate, "it is not an allowed host");
    } else if (is_indirect) {
        fate_set_reason(&fate, "it leads to %s, which is %s", culprit.host,
                        verdict == VERDICT_DENIED ? "denied" : "not a public address");
    } else if (verdict == VERDICT_DENIED) {
        fate_set_reason(&fate, "it is denied");
    } else {
        fate_set_reason(&fate, target->is_address ? "it is not a public address"
                                                  : "that port of the host is not allowed");
    }
    if (verdict == VERDICT_UNLISTED || verdict == VERDICT_PRIVATE) {
        set_cure(&fate, &culprit, verdict == VERDICT_PRIVATE);
    }
    return fate;
}

void refusal_write_http(const struct fate *fate, unsigned status, const struct sink *to_client) {
    SCOPED(buf) struct buf text = BUF_INIT(2 * KIB);
    SCOPED(buf) struct buf response = BUF_INIT(8 * KIB);

    if (fate->target.port == 0) {
        buf_printf(&text, "hutch refused the request: %s", fate->reason);
    } else {
        buf_printf(&text, "hutch %s %s: %s",
                   fate->outcome == GATE_BLOCKED ? "blocked" : "could not reach",
                   TARGET_TEXT(&fate->target), fate->reason);
    }
    if (*fate->cure) {
        buf_printf(&text, " (the user can permit it with --allow %s)", fate->cure);
    }
    buf_printf(&response,
               "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\n%s\n",
               status, text.ptr, text.len + 1, text.ptr);
    sink_write(to_client, buf_span(&response));
}

void refusal_write_tls(const struct sink *to_client) {
    static const char access_denied[] = {21, 3, 3, 0, 2, 2, 49};

    sink_write(to_client, (struct span){access_denied, sizeof access_denied});
}
