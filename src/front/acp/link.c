#include "front/acp/link.h"

#include "base/text.h"
#include "core/mem.h"
#include "gate/message.h"

/* Each is an option's kind, and its id too. */
static const char *const permit_kinds[PERMITS] = {"allow_once", "allow_always", "reject_once",
                                                  "reject_always"};

void link_update(const struct link *link, const char *kind, json_t *fields) {
    json_t *update = json_pack("{s:s}", "sessionUpdate", kind);

    json_object_update(update, fields);
    json_decref(fields);
    endpoint_send(link->endpoint, jsonrpc_notification("session/update",
                                                       json_pack("{s:s, s:o}", "sessionId",
                                                                 link->session, "update", update)));
}

json_t *link_text(struct span text) {
    return json_pack("{s:s, s:o}", "type", "text", "text", json_text(text));
}

json_t *link_verbatim(struct span text) {
    SCOPED(buf) struct buf block = BUF_INIT(SIZE_MAX / 2); /* it is in memory already */

    link_add_fenced(&block, "", text);
    return json_pack("{s:s, s:o}", "type", "content", "content", link_text(buf_span(&block)));
}

void link_add_fenced(struct buf *out, const char *language, struct span text) {
    SCOPED(buf) struct buf fence = BUF_INIT(text.len + 3);
    size_t run = 0;

    buf_add_text(&fence, "```");
    for (size_t i = 0; i < text.len; i++) {
        run = text.ptr[i] == '`' ? run + 1 : 0;
        if (run == fence.len) {
            buf_add_char(&fence, '`');
        }
    }
    buf_printf(out, "%s%s\n", fence.ptr, language);
    text_add_printable(out, text);
    buf_printf(out, "%s%s\n", span_ends(text, "\n") ? "" : "\n", fence.ptr);
}

json_t *link_new_id(void) {
    char id[13];

    text_random_id(id, sizeof id);
    return json_string(id);
}

static json_t *offer(const char *const names[PERMITS]) {
    json_t *options = json_array();

    for (size_t i = 0; i < PERMITS; i++) {
        if (names[i]) {
            json_array_append_new(options,
                                  json_pack("{s:s, s:o, s:s}", "optionId", permit_kinds[i], "name",
                                            json_text_of(names[i]), "kind", permit_kinds[i]));
        }
    }
    return options;
}

int link_ask(const struct link *link, json_t *call, const char *const names[PERMITS],
             const struct cancel *cancel, struct err *e) {
    json_t *params = json_pack("{s:s, s:o, s:o}", "sessionId", link->session, "toolCall", call,
                               "options", offer(names));
    SCOPED(json) json_t *reply = NULL;

    int r = endpoint_call(link->endpoint, "session/request_permission", params, &reply, cancel, e);
    if (cancel_check(cancel, e) < 0) {
        return e->code;
    }
    const json_t *outcome = r < 0 ? NULL : json_object_get(reply, "outcome");
    for (int i = 0; i < PERMITS && span_is(json_get_span(outcome, "outcome"), "selected"); i++) {
        if (names[i] && span_is(json_get_span(outcome, "optionId"), permit_kinds[i])) {
            return i;
        }
    }
    return PERMIT_REFUSED;
}

int link_ask_aside(const struct link *link, const char *kind, const char *title, json_t *content,
                   const char *const names[PERMITS], const struct cancel *cancel, struct err *e) {
    SCOPED(json) json_t *id = link_new_id();
    json_t *call =
        json_pack("{s:O, s:o, s:s, s:s, s:[o*]}", "toolCallId", id, "title", json_text_of(title),
                  "kind", kind, "status", "pending", "content", content);

    link_update(link, "tool_call", json_incref(call));
    int permit = link_ask(link, call, names, cancel, e);
    bool is_given = permit == PERMIT_ONCE || permit == PERMIT_ALWAYS;
    link_update(
        link, "tool_call_update",
        json_pack("{s:O, s:s}", "toolCallId", id, "status", is_given ? "completed" : "failed"));
    return permit;
}

int link_ask_network(const struct link *link, const char *target, const struct cancel *cancel,
                     struct err *e) {
    static const char *const names[PERMITS] = {"Allow once", "Allow for this session", "Refuse",
                                               "Refuse for this session"};
    static const enum gate_answer answers[PERMITS] = {GATE_ONCE, GATE_ALWAYS, GATE_NOT_NOW,
                                                      GATE_NEVER};
    SCOPED(mem) char *title = xasprintf("Let the sandbox reach %s", target);

    int permit = link_ask_aside(link, "fetch", title, NULL, names, cancel, e);
    return permit < 0 ? permit : (int)answers[permit];
}
