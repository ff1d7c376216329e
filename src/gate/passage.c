#include "gate/passage.h"

#include "core/mem.h"
#include "gate/backlog.h"
#include "gate/inspection.h"
#include "gate/refusal.h"

/* More than a line's window and a head together. */
#define BACKLOG_MAX MIB

/* Past this, no passage may hold more of an unfinished head than a line's least window. */
#define ALL_BACKLOGS_MAX (16 * MIB)

/* An unfinished head is read from its start whenever more comes. This is the most that may cost: a
 * head of 5 KiB can come byte by byte, and one of 64 KiB line by line. */
#define REREAD_MAX (16 * MIB)

struct passage {
    LIST_ENTRY(passage) siblings;
    struct gatehouse *house;
    struct line *line;
    enum {
        GREETING,
        ASKING,
        DIALING,
        OPEN,
        OVER
    } state;
    struct greeting greeting;
    struct dial *dial;
    struct address address; /* that it is connected to; zeroes if only a proxy knows */
    struct inspection *inspection;
    struct tally *tally;
    struct buf backlog;
    size_t held_bytes;   /* its part of the gatehouse's */
    size_t reread_bytes; /* since it last passed anything on */
    bool awaits_server, client_ended, server_ended;
};

static void to_client(void *context, struct span bytes) {
    line_to_peer(((struct passage *)context)->line, bytes);
}

static void to_server(void *context, struct span bytes) {
    struct passage *passage = context;

    passage->tally->sent_bytes += bytes.len;
    passage->reread_bytes = 0;
    line_to_socket(passage->line, bytes);
}

static void leave_server(struct passage *passage) {
    if (passage->dial) {
        dial_cancel(mem_take(&passage->dial));
    }
    inspection_free(mem_take(&passage->inspection));
    passage->awaits_server = false;
}

/* Unless it is graceful, the client sees a reset, and may lose what it was sent last. */
static void finish(struct passage *passage, bool is_graceful) {
    passage->state = OVER;
    leave_server(passage);
    if (is_graceful) {
        line_attach(passage->line, -1);
        line_end_socket(passage->line);
        line_end_peer(passage->line);
        line_pause(passage->line, false);
    } else {
        line_cut(passage->line);
    }
}

static void refuse(struct passage *passage, const struct fate *fate, unsigned status) {
    const struct sink client = {to_client, passage};

    if (fate->target.port != 0) {
        journal_add(&passage->house->journal, fate);
        audience_tell(&passage->house->audience, fate);
    }
    finish(passage, passage->inspection
                        ? inspection_refuse(passage->inspection, fate, status)
                        : greeting_refuse(&passage->greeting, fate, status, &client));
}

static void fail_server(struct passage *passage, const struct err *e) {
    struct fate fate = {.outcome = GATE_FAILED, .target = passage->greeting.target};

    fate_set_reason(&fate, "%s", e->msg);
    refuse(passage, &fate, 502);
}

static void fail_client(struct passage *passage, const struct err *e) {
    const struct target *target = &passage->greeting.target;
    struct fate fate = {.outcome = GATE_FAILED, .target = *target};

    if (e->code == -EACCES) {
        fate = (struct fate){.outcome = GATE_BLOCKED,
                             .target = *inspection_claim(passage->inspection)};
        fate_set_reason(&fate, "a connection to %s may ask for no other host", target->host);
    } else {
        fate_set_reason(&fate, "%s%s", passage->inspection ? "the request was not sent: " : "",
                        e->msg);
    }
    refuse(passage, &fate, e->code == -EACCES ? 403 : e->code == -EMSGSIZE ? 431 : 400);
}

static void advance(struct passage *passage, struct span fresh);

static void open_to(struct passage *passage, const struct dial_result *result) {
    struct gatehouse *house = passage->house;
    struct fate fate = {.outcome = GATE_ALLOWED, .target = passage->greeting.target};
    struct inspection_config config = {.greeting = &passage->greeting,
                                       .policy = &house->policy,
                                       .spec = house->spec,
                                       .authority = house->authority,
                                       .matchers = &house->matchers,
                                       .to_server = {to_server, passage},
                                       .to_client = {to_client, passage},
                                       .to_proxy = result->to_proxy,
                                       .proxy_authorization = result->proxy_authorization};

    passage->state = OPEN;
    passage->address = result->address;
    passage->tally = journal_add(&house->journal, &fate);
    passage->inspection = inspection_new(&config);
    line_attach(passage->line, result->fd);
    greeting_accept(&passage->greeting, &config.to_client);
}

static void on_dialed(void *context, const struct dial_result *result) {
    struct passage *passage = context;

    passage->dial = NULL;
    if (result->verdict != VERDICT_ALLOWED) {
        struct fate fate = refusal_of(&passage->greeting.target, result->verdict, &result->address);
        refuse(passage, &fate, 403);
    } else if (result->fd < 0) {
        fail_server(passage, &result->failure);
    } else {
        open_to(passage, result);
    }
    advance(passage, span_of(""));
}

static void start_dialing(struct passage *passage) {
    struct gatehouse *house = passage->house;
    const struct greeting *greeting = &passage->greeting;
    bool is_http =
        greeting->dialect == DIALECT_HTTP ? !greeting->wants_tls : greeting->target.port == 80;
    struct err e;

    if (greeting->wants_tls && !house->authority &&
        authority_new(house->spec->ca_file, &house->authority, &e) < 0) {
        fail_server(passage, &e);
        return;
    }
    passage->state = DIALING;
    passage->dial = dial_start(house->dialer, &greeting->target, is_http, on_dialed, passage);
}

static void judge(struct passage *passage) {
    struct gatehouse *house = passage->house;
    const struct target *target = &passage->greeting.target;

    enum verdict verdict = policy_judge(&house->policy, target);
    if (verdict == VERDICT_ALLOWED) {
        start_dialing(passage);
        return;
    }
    struct fate fate = refusal_of(target, verdict, NULL);
    switch (verdict == VERDICT_UNLISTED ? audience_ask(&house->audience, &fate) : CONSENT_REFUSED) {
    case CONSENT_GIVEN:
        start_dialing(passage);
        break;
    case CONSENT_AWAITED:
        passage->state = ASKING;
        break;
    case CONSENT_REFUSED:
        refuse(passage, &fate, 403);
        break;
    }
}

static void inspect(struct passage *passage, struct span *in) {
    struct err e;

    int r = inspection_from_client(passage->inspection, in, &e);
    passage->awaits_server = r == EXCHANGE_WAITS;
    if (r < 0) {
        fail_client(passage, &e);
    } else if (r > 0 && passage->server_ended) {
        finish(passage, true);
    } else if (r == EXCHANGE_ELSEWHERE) {
        leave_server(passage);
        line_attach(passage->line, -1);
        passage->greeting = (struct greeting){.dialect = DIALECT_HTTP};
        passage->state = GREETING;
    } else if (r == 0 && passage->client_ended) {
        inspection_client_ended(passage->inspection, span_shift(in, in->len));
        line_end_socket(passage->line);
    }
}

static void greet(struct passage *passage, struct span *in) {
    struct err e;

    int r = greeting_parse(&passage->greeting, in, &(struct sink){to_client, passage}, &e);
    if (r == 0) {
        judge(passage);
    } else if (r != -EAGAIN) {
        fail_client(passage, &e);
    } else if (passage->client_ended) {
        finish(passage, true);
    }
}

/* False if what the client has left unfinished takes too much memory, or too much time. */
static bool can_hold(struct passage *passage, bool waits) {
    struct gatehouse *house = passage->house;

    house->held_bytes -= passage->held_bytes;
    passage->held_bytes = passage->backlog.len + inspection_held_bytes(passage->inspection);
    house->held_bytes += passage->held_bytes;
    if (waits) {
        return true;
    }
    passage->reread_bytes += passage->held_bytes;
    return passage->reread_bytes <= REREAD_MAX &&
           (passage->held_bytes <= LINE_WINDOW_MIN || house->held_bytes <= ALL_BACKLOGS_MAX);
}

/* Goes as far as it can with what the client has sent. */
static void advance(struct passage *passage, struct span fresh) {
    struct span in = backlog_with(&passage->backlog, fresh);

    if (passage->state == OPEN) {
        inspect(passage, &in);
    }
    if (passage->state == GREETING) {
        greet(passage, &in);
    }
    bool is_whole = backlog_keep(&passage->backlog, passage->state == OVER ? span_of("") : in);
    bool waits = passage->state == ASKING || passage->state == DIALING || passage->awaits_server;

    line_pause(passage->line, waits);
    if (!is_whole || !can_hold(passage, waits)) {
        finish(passage, false);
    }
}

static void from_client(void *passage, struct span bytes) {
    advance(passage, bytes);
}

static void on_client_ended(void *context) {
    struct passage *passage = context;

    passage->client_ended = true;
    advance(passage, span_of(""));
}

static void on_server_ended(void *context) {
    struct passage *passage = context;
    struct err e;

    if (passage->state != OPEN || passage->server_ended) {
        return;
    }
    passage->server_ended = true;
    if (inspection_server_ended(passage->inspection, &e) < 0) {
        fail_server(passage, &e);
    }
    line_end_peer(passage->line);
    advance(passage, span_of(""));
}

static void from_server(void *context, struct span bytes) {
    struct passage *passage = context;
    struct err e;

    if (passage->state != OPEN || passage->server_ended) {
        return;
    }
    passage->tally->received_bytes += bytes.len;
    int r = inspection_from_server(passage->inspection, bytes, &e);
    if (r < 0) {
        fail_server(passage, &e);
    } else if (r > 0) {
        on_server_ended(passage);
    } else if (passage->awaits_server) {
        advance(passage, span_of(""));
    }
}

static void on_closed(void *context) {
    struct passage *passage = context;

    leave_server(passage);
    passage->house->held_bytes -= passage->held_bytes;
    buf_drop(&passage->backlog);
    LIST_REMOVE(passage, siblings);
    free(passage);
}

void passage_start(struct gatehouse *house, struct line *line, const struct target *target) {
    static const struct line_filter filter = {from_client, from_server, on_client_ended,
                                              on_server_ended, on_closed};
    struct passage *passage = xcalloc(1, sizeof *passage);

    *passage = (struct passage){.house = house, .line = line, .backlog = BUF_INIT(BACKLOG_MAX)};
    LIST_INSERT_HEAD(&house->passages, passage, siblings);
    line_set_filter(line, &filter, passage);
    if (target) {
        passage->greeting.target = *target;
        judge(passage);
    }
}

static bool is_still_allowed(const struct passage *passage) {
    const struct gatehouse *house = passage->house;
    const struct target *target = &passage->greeting.target;
    struct span claim = span_of(inspection_claim(passage->inspection)->host);
    bool has_address = !address_within(&passage->address, &(struct address){0}, 128);

    enum verdict verdict = policy_judge(&house->policy, target);
    if (!policy_accepts_claim(&house->policy, target, claim) ||
        (has_address && policy_judge_address(&house->policy, target, &passage->address, false) !=
                            VERDICT_ALLOWED)) {
        return false;
    }
    return verdict == VERDICT_ALLOWED ||
           (verdict == VERDICT_UNLISTED &&
            audience_consent(&house->audience, target) == CONSENT_GIVEN);
}

void passages_review(struct gatehouse *house) {
    struct passage *passage;

    LIST_FOREACH(passage, &house->passages, siblings) {
        if (passage->state == OPEN && !is_still_allowed(passage)) {
            finish(passage, false);
        } else if (passage->state == ASKING || passage->state == DIALING) {
            leave_server(passage); /* the address that it is trying may be denied by now */
            judge(passage);
        }
    }
}
