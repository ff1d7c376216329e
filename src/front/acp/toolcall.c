#include "front/acp/toolcall.h"

#include "base/text.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "front/gist.h"

#define TITLE_BYTES 300

/* NULL if the editor has no such file. */
static char *editors_path(const struct toolcalls *calls, const char *given) {
    const struct session *session = calls->session;

    if (!given || !session->sandbox) {
        return NULL;
    }
    SCOPED(mem) char *inside = shell_resolve(&session->shell, given);
    return places_out(&calls->places, "/", span_of(inside));
}

/* The same for a diff, which some editors apply themselves. */
static char *editors_path_to_change(const struct toolcalls *calls, const char *given) {
    SCOPED(mem) char *path = editors_path(calls, given);

    return path && !places_is_guarded(&calls->places, path) ? mem_take(&path) : NULL;
}

static json_t *locations_of(const char *path, uint64_t line) {
    json_t *number = line > 0 && line <= UINT32_MAX ? json_integer((json_int_t)line) : NULL;

    return json_pack("[{s:o, s:o*}]", "path", json_text_of(path), "line", number);
}

/* Takes `before`, which is NULL for a new file. */
static json_t *diff_of(const char *path, json_t *before, struct span after) {
    return json_pack("{s:s, s:o, s:o*, s:o}", "type", "diff", "path", json_text_of(path), "oldText",
                     before, "newText", json_text(after));
}

/* The part of a file that a call asks to replace, or NULL. */
static json_t *diff_asked_for(const struct toolcalls *calls, const struct tool_call *call) {
    SCOPED(gist) struct gist gist = gist_of(call);
    struct span before = json_get_span(call->arguments, "old_string");
    SCOPED(mem)
    char *path = gist.kind == GIST_EDIT ? editors_path_to_change(calls, gist.path) : NULL;

    return path && before.len > 0
               ? diff_of(path, json_text(before), json_get_span(call->arguments, "new_string"))
               : NULL;
}

static bool is_on_host(const struct toolcalls *calls, const struct tool_call *call) {
    const struct tool *const *tools = calls->session->agent.tools;
    const struct tool *tool = tools ? tools_find(tools, call->name) : NULL;

    return tool && tool->must_ask;
}

static json_t *title_of(const struct gist *gist, bool is_outside) {
    SCOPED(buf) struct buf title = BUF_INIT(SIZE_MAX / 2);
    struct span rest = span_trim(span_of(gist->subject)), line = rest;
    bool is_command = strcmp(gist->verb, "Run") == 0 && gist->kind == GIST_EXECUTE && rest.len > 0;

    span_split(&rest, '\n', &line);
    buf_add_text(&title, is_outside ? "On the host, outside the sandbox: " : "");
    if (!is_command) {
        buf_printf(&title, "%.80s%s", gist->verb, line.len > 0 ? " " : "");
    }
    text_add_printable(&title, utf8_head(line, TITLE_BYTES));
    buf_add_text(&title, rest.len > 0 || line.len > TITLE_BYTES ? " ..." : "");
    return json_text(buf_span(&title));
}

/* Gives the call its id. */
static json_t *introduce(struct toolcalls *calls, const struct tool_call *call,
                         const char *status) {
    static const char *const kinds[] = {[GIST_OTHER] = "other",
                                        [GIST_READ] = "read",
                                        [GIST_EDIT] = "edit",
                                        [GIST_SEARCH] = "search",
                                        [GIST_EXECUTE] = "execute"};
    SCOPED(gist) struct gist gist = gist_of(call);
    SCOPED(mem) char *path = editors_path(calls, gist.path);
    json_t *id = link_new_id();

    calls->id = xstrdup(json_string_value(id));
    return json_pack("{s:o, s:o, s:s, s:s, s:o, s:o*}", "toolCallId", id, "title",
                     title_of(&gist, is_on_host(calls, call)), "kind", kinds[gist.kind], "status",
                     status, "rawInput", json_deep_copy(call->arguments), "locations",
                     path ? locations_of(path, gist.line) : NULL);
}

/* A title is cut short, and an editor need not show `rawInput`; what is approved must be seen. */
static json_t *spell_out(json_t *arguments) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX / 2); /* it is in memory already */
    const char *name;
    json_t *value;

    json_object_foreach(arguments, name, value) {
        struct span rest = {json_string_value(value), json_string_length(value)}, line;
        buf_printf(&text, "%.*s: ", (int)strcspn(name, "\n"), name);
        if (rest.len == 0) {
            json_write(&text, value);
        }
        while (span_split(&rest, '\n', &line)) {
            buf_add(&text, line);
            buf_add_text(&text, rest.len > 0 ? "\n  | " : "");
        }
        buf_add_char(&text, '\n');
    }
    return link_verbatim(text.len > 0 ? buf_span(&text) : span_of("(no arguments)"));
}

int toolcalls_approve(struct toolcalls *calls, const struct tool_call *call, struct approval *out,
                      const struct cancel *cancel, struct err *e) {
    SCOPED(mem) char *always = xasprintf("Allow %s for this session", call->name);
    const char *const names[PERMITS] = {"Allow", always, "Reject"};
    json_t *shown = introduce(calls, call, "pending");
    bool replaces_all = json_is_true(json_object_get(call->arguments, "replace_all"));
    json_t *diff = replaces_all ? NULL : diff_asked_for(calls, call);

    json_object_set_new(shown, "content",
                        json_pack("[o]", diff ? diff : spell_out(call->arguments)));
    link_update(calls->link, "tool_call", json_incref(shown));
    int permit = link_ask(calls->link, shown, names, cancel, e);
    out->answer = permit == PERMIT_ONCE     ? APPROVAL_ONCE
                  : permit == PERMIT_ALWAYS ? APPROVAL_ALWAYS
                                            : APPROVAL_REJECTED;
    return MIN(permit, 0);
}

void toolcalls_begin(struct toolcalls *calls, const struct tool_call *call) {
    if (calls->id) {
        link_update(calls->link, "tool_call_update",
                    json_pack("{s:s, s:s}", "toolCallId", calls->id, "status", "in_progress"));
    } else {
        link_update(calls->link, "tool_call", introduce(calls, call, "in_progress"));
    }
}

void toolcalls_add_output(struct toolcalls *calls, struct span output) {
    if (!calls->ticker) {
        calls->ticker = ticker_start(calls->link, calls->id);
    }
    ticker_add(calls->ticker, output);
}

void toolcalls_end(struct toolcalls *calls, const struct event *result) {
    const struct event_edit *edit = result->edit;
    SCOPED(mem) char *path = edit ? editors_path_to_change(calls, edit->path) : NULL;
    SCOPED(mem) char *id = mem_take(&calls->id);
    json_t *diff = path ? diff_of(path, edit->is_new ? NULL : json_text(edit->before), edit->after)
                   : result->is_error ? NULL
                                      : diff_asked_for(calls, result->call);

    ticker_drop(&calls->ticker);
    link_update(calls->link, "tool_call_update",
                json_pack("{s:s, s:s, s:[o], s:o*}", "toolCallId", id, "status",
                          result->is_error ? "failed" : "completed", "content",
                          diff ? diff : link_verbatim(result->text), "locations",
                          path ? locations_of(path, edit->line) : NULL));
}
