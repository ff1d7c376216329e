/*
 * What a wrapped agent gets of the editor's requests: paths as it sees them, and nothing of the
 * host's that it could not see anyway.
 */
#include "core/mem.h"
#include "front/acp/link.h"
#include "front/acp/wrap/private.h"

#define NEWS_BYTES_MAX (8 * KIB)

/* Files and terminals are ours to offer. All else that the editor can do stays unknown. */
int wrap_inward_initialize(struct wrap *wrap, json_t *params, struct err *e) {
    const json_t *session =
        json_object_get(json_object_get(params, "clientCapabilities"), "session");
    bool has_switches =
        json_is_object(json_object_get(json_object_get(session, "configOptions"), "boolean"));

    if (!json_is_integer(json_object_get(params, "protocolVersion"))) {
        return err_set(e, -EINVAL, "\"protocolVersion\" must be a whole number");
    }
    json_object_set_new(params, "protocolVersion", json_integer(1));
    json_object_set_new(
        params, "clientCapabilities",
        json_pack("{s:{s:b, s:b}, s:b, s:o*}", "fs", "readTextFile", true, "writeTextFile", true,
                  "terminal", true, "session",
                  has_switches ? json_pack("{s:{s:{}}}", "configOptions", "boolean") : NULL));
    return wrap->agent ? 0 : wrap_agent_start(wrap, e);
}

static int move_folder(const struct wrap *wrap, json_t *folder, const char *cure, struct err *e) {
    const struct project *project = &wrap->bare.project;
    const char *path = json_string_value(folder);

    if (!path || *path != '/') {
        return err_set(e, -EINVAL, "a session's folders must be absolute paths");
    }
    SCOPED(mem)
    char *inside = places_in(&wrap->places, (struct span){path, json_string_length(folder)});
    if (!inside && !project->spec.project) {
        return err_set(e, -EINVAL,
                       "the agent's sandbox has no project, and cannot see %.300s. Name one with "
                       "--working-dir, or pass --mount rw",
                       path);
    }
    if (!inside || json_string_set(folder, inside) < 0) {
        return err_set(e, -EINVAL, "the agent's sandbox is on %.300s, and cannot see %.300s. %s",
                       project->path, path, cure);
    }
    return 0;
}

/* They are commands and addresses on the host, with its secrets in their variables and headers. */
static void withhold_servers(struct wrap *wrap, json_t *params) {
    const json_t *servers = json_object_get(params, "mcpServers");
    SCOPED(buf) struct buf names = BUF_INIT(300);

    for (size_t i = 0; i < json_array_size(servers); i++) {
        buf_printf(&names, "%s%s", i > 0 ? ", " : "",
                   json_get_text(json_array_get(servers, i), "name"));
    }
    if (json_array_size(servers) > 0 && !wrap->has_told_of_servers) {
        wrap->has_told_of_servers = true;
        notify(&wrap->bare.notifier, NOTICE_INFO,
               "the agent does not get the editor's MCP servers, which are outside the sandbox: %s",
               buf_text(&names));
    }
    json_object_set_new(params, "mcpServers", json_array());
}

int wrap_inward_session(struct wrap *wrap, json_t *params, struct err *e) {
    const json_t *others = json_object_get(params, "additionalDirectories");
    SCOPED(mem) char *spelled = xstrdup(json_get_text(params, "cwd"));

    if (move_folder(wrap, json_object_get(params, "cwd"),
                    "Start hutch in that folder, or name it with --working-dir", e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < json_array_size(others); i++) {
        if (move_folder(wrap, json_array_get(others, i), "Show it with --volume", e) < 0) {
            return e->code;
        }
    }
    places_follow_spelling(&wrap->places, spelled);
    withhold_servers(wrap, params);
    return 0;
}

int wrap_inward_list(struct wrap *wrap, json_t *params, struct err *e) {
    if (!json_is_string(json_object_get(params, "cwd"))) {
        return 0;
    }
    int r = wrap_inward_session(wrap, params, e);
    json_object_del(params, "mcpServers");
    return r;
}

/* One that leads outside stays as it is: a name that the agent can read, and cannot open. */
static void move_uri(const struct wrap *wrap, json_t *holder) {
    SCOPED(mem) char *inside = places_uri_in(&wrap->places, json_get_span(holder, "uri"));

    if (inside) {
        json_object_set_new(holder, "uri", json_text_of(inside));
    }
}

int wrap_inward_prompt(struct wrap *wrap, json_t *params, struct err *e) {
    json_t *blocks = json_object_get(params, "prompt");
    const char *session = json_string_value(json_object_get(params, "sessionId"));
    SCOPED(buf) struct buf news = BUF_INIT(NEWS_BYTES_MAX);

    if (!session || !json_is_array(blocks)) {
        return err_set(e, -EINVAL, "\"sessionId\" must be text, and \"prompt\" a list");
    }
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        move_uri(wrap, json_array_get(blocks, i));
        move_uri(wrap, json_object_get(json_array_get(blocks, i), "resource"));
    }
    if (wrap_turn_begin(wrap, session, &news, e) < 0) {
        return e->code;
    }
    if (news.len > 0) {
        json_array_append_new(blocks, link_text(buf_span(&news)));
    }
    return 0;
}
