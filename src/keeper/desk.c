#include "keeper/desk.h"

#include "core/mem.h"
#include "wire/message.h"

static void send_record(void *context, const struct gate_record *record) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct gate_record copy = *record;

    gate_record_code(ENCODE_TO(&body), &copy);
    link_send(((struct desk *)context)->client, &(struct frame){FRAME_GATE, 0, buf_span(&body)});
}

static void send_log(struct desk *desk) {
    const struct journal *journal = gate_journal(desk->gate);

    for (size_t i = 0; i < journal->count; i++) {
        struct gate_record record = journal_record(journal, i);
        send_record(desk, &record);
    }
}

static void send_status(struct desk *desk) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct gate_status status = gate_status(desk->gate);

    gate_status_code(ENCODE_TO(&body), &status);
    link_send(desk->client, &(struct frame){FRAME_GATE, 0, buf_span(&body)});
    strv_drop(&status.ports);
}

static void send_end(struct desk *desk, const struct err *failure) {
    SCOPED(buf) struct buf body = BUF_INIT(ENDING_MAX);

    ending_encode(&body, failure);
    link_send(desk->client, &(struct frame){FRAME_END, 0, buf_span(&body)});
}

static bool start_watching(struct desk *desk, bool can_answer) {
    if (desk->is_watching) {
        return false;
    }
    desk->is_watching = true;
    desk->watcher =
        (struct watcher){.tell = send_record, .context = desk, .can_answer = can_answer};
    gate_watch(desk->gate, &desk->watcher);
    return true;
}

static int allow_only(struct desk *desk, struct span lines, struct err *e) {
    SCOPED(strv) struct strv rules = {0};

    for (struct span line; span_split(&lines, '\n', &line);) {
        strv_push(&rules, xmemdup(line.ptr, line.len));
    }
    if (gate_allow_only(desk->gate, &rules, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < rules.count; i++) {
        if (!strv_has(desk->added_rules, rules.items[i])) {
            strv_add(desk->added_rules, rules.items[i]);
        }
    }
    return 0;
}

bool desk_serve(struct desk *desk, struct span body) {
    struct gate_command command;
    struct err e;
    int r = 0;

    if (!gate_command_code(DECODE_FROM(body), &command)) {
        return false;
    }
    switch (command.verb) {
    case GATE_WATCH:
        return start_watching(desk, command.number == 1);
    case GATE_ANSWER:
        gate_answer(desk->gate, command.text, command.number);
        return true;
    case GATE_AWAIT:
        free(desk->awaited);
        desk->awaited = xstrdup(command.text);
        return true;
    case GATE_ADD_RULE:
        if ((r = gate_add_rule(desk->gate, command.text, &e)) == 0) {
            strv_add(desk->added_rules, command.text);
        }
        break;
    case GATE_ALLOW_ONLY:
        r = allow_only(desk, span_of(command.text), &e);
        break;
    case GATE_END_SETUP:
        gate_end_setup(desk->gate);
        break;
    case GATE_LOG:
        send_log(desk);
        break;
    case GATE_PUBLISH:
        r = gate_publish(desk->gate,
                         (struct port_spec){command.number >> 16, command.number & 0xffff}, &e);
        send_status(desk);
        break;
    case GATE_STATUS:
        send_status(desk);
        break;
    default:
        return false;
    }
    send_end(desk, r < 0 ? &e : NULL);
    return true;
}

void desk_review(struct desk *desk) {
    if (desk->awaited && gate_is_answered(desk->gate, desk->awaited)) {
        free(mem_take(&desk->awaited));
        send_end(desk, NULL);
    }
}

void desk_close(struct desk *desk) {
    free(mem_take(&desk->awaited));
    if (desk->is_watching) {
        desk->is_watching = false;
        gate_unwatch(desk->gate, &desk->watcher);
    }
}
