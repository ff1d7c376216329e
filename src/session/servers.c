#include "session/servers.h"

#include "core/mem.h"
#include "mcp/content.h"
#include "session/outside.h"

#define START_TIMEOUT_MS 30000
#define TRUE_NAME_MAX 256

void servers_stop(struct servers *servers, bool on_host_too) {
    for (size_t i = 0; i < servers->count; i++) {
        peer_close(on_host_too || !servers->clients[i].is_on_host ? servers->clients[i].peer
                                                                  : NULL);
    }
    for (size_t i = 0; i < servers->count; i++) {
        if (on_host_too || !servers->clients[i].is_on_host) {
            mcp_stop(&servers->clients[i]);
        }
    }
}

void servers_drop(struct servers *servers) {
    servers_stop(servers, true);
    for (size_t i = 0; i < servers->count; i++) {
        mcp_client_drop(&servers->clients[i]);
    }
    for (size_t i = 0; i < servers->tool_count; i++) {
        served_free(servers->tools[i]);
    }
    free(servers->clients);
    free(servers->tools);
}

bool servers_could_mean(const char *server, struct span name) {
    return span_skip(&name, server) && (name.len == 0 || span_starts(name, MCP_NAME_SEPARATOR));
}

static bool is_named(const char *server, const char *names) {
    for (struct span rest = span_of(names ? names : ""), name; option_next_name(&rest, &name);) {
        if (servers_could_mean(server, name)) {
            return true;
        }
    }
    return false;
}

static void resolve_env(const struct extension *extension, const struct settings *settings,
                        const struct notifier *notifier, struct strv *env) {
    for (size_t i = 0; i < extension->env.count; i++) {
        const char *item = extension->env.items[i];
        if (strchr(item, '=')) {
            strv_putenv(env, item);
        } else if (strv_getenv(&settings->secret_values, item)) {
            continue; /* inside, its placeholder is set already */
        } else if (settings_getenv(settings, item)) {
            strv_setenv(env, item, settings_getenv(settings, item));
        } else {
            notify(notifier, NOTICE_INFO, "%s is not set here, so it is not set for %s", item,
                   extension->key);
        }
    }
}

int servers_prepare(struct servers *servers, const struct settings *settings,
                    const struct project *project, const struct notifier *notifier, struct err *e) {
    for (size_t i = 0; i < settings->extensions.count; i++) {
        const struct extension *given = &settings->extensions.items[i];
        if (given->kind != EXTENSION_MCP ||
            (settings->tools && !is_named(given->name, settings->tools))) {
            continue;
        }
        servers->clients = xgrow(servers->clients, servers->count, sizeof *servers->clients);
        struct mcp_client *client = &servers->clients[servers->count++];
        *client = (struct mcp_client){
            given->name,
            .is_on_host = given->is_on_host,
            .timeout_ms = given->timeout_ms ? given->timeout_ms : settings->command_timeout_ms,
            .start_timeout_ms =
                given->start_timeout_ms ? given->start_timeout_ms : START_TIMEOUT_MS,
        };
        strv_add_all(&client->argv, &given->argv);
        if (client->is_on_host) {
            outside_add_variables(project, &client->env);
        }
        resolve_env(given, settings, notifier, &client->env);
        if (client->is_on_host &&
            outside_check_command(project, &client->argv, &client->env, e) < 0) {
            if (!given->is_offered) {
                return err_wrap(e, "%s: %s", given->source, given->key);
            }
            notify(notifier, NOTICE_INFO, "going on without the MCP server %s from %s: %s",
                   given->name, given->source, e->msg);
            mcp_client_drop(client);
            servers->count--;
        }
    }
    return 0;
}

static int by_name(const void *a, const void *b) {
    return strcmp(json_get_text(*(json_t *const *)a, "name"),
                  json_get_text(*(json_t *const *)b, "name"));
}

static bool is_taken(const struct servers *servers, const char *name) {
    for (size_t i = 0; i < servers->tool_count; i++) {
        if (strcmp(servers->tools[i]->tool.name, name) == 0) {
            return true;
        }
    }
    return false;
}

static void add_tool(struct servers *servers, struct mcp_client *client, const json_t *listed) {
    const char *true_name = json_get_text(listed, "name");
    SCOPED(mem) char *plain = mcp_tool_name(client->name, true_name, false);
    SCOPED(mem) char *name = mcp_tool_name(client->name, true_name, is_taken(servers, plain));

    if (!is_taken(servers, name)) {
        servers->tools = xgrow(servers->tools, servers->tool_count, sizeof(struct served *));
        servers->tools[servers->tool_count++] = served_new(client, listed, mem_take(&name));
    }
}

/* They are sorted, since a server's own order may change from run to run and spoil a cache. */
static void add_tools(struct servers *servers, struct mcp_client *client, const json_t *list,
                      const struct notifier *notifier) {
    size_t count = json_array_size(list), before = servers->tool_count;
    SCOPED(mem) json_t **sorted = xcalloc(count + 1, sizeof(json_t *));

    for (size_t i = 0; i < count; i++) {
        sorted[i] = json_array_get(list, i);
    }
    qsort(sorted, count, sizeof(json_t *), by_name);
    for (size_t i = 0; i < count; i++) {
        size_t len = strlen(json_get_text(sorted[i], "name"));
        if (len > 0 && len <= TRUE_NAME_MAX && (i == 0 || by_name(&sorted[i - 1], &sorted[i]))) {
            add_tool(servers, client, sorted[i]);
        }
    }
    size_t added = servers->tool_count - before;
    notify(notifier, added == count && count > 0 ? NOTICE_DETAIL : NOTICE_INFO,
           "the MCP server %s speaks %s, and has %zu tools%s", client->name, client->version, added,
           added < count ? " besides those with no name of their own" : "");
}

static int learn_tools(struct servers *servers, struct mcp_client *client, bool is_required,
                       const struct mcp_wait *wait, struct err *e) {
    SCOPED(json) json_t *list = json_array();

    int r = mcp_list_tools(client, wait, list, e);
    if (r == 0) {
        add_tools(servers, client, list, &wait->sandbox->notifier);
    }
    if (r == 0 || sandbox_is_fatal(r)) {
        return r;
    }
    mcp_stop(client);
    if (is_required) {
        return err_set(e, -EINVAL, "--tools needs the MCP server %s: %s", client->name, e->msg);
    }
    notify(&wait->sandbox->notifier, NOTICE_INFO, "going on without the MCP server %s: %s",
           client->name, e->msg);
    return 0;
}

int servers_start(struct servers *servers, const struct settings *settings,
                  const struct sandbox *sandbox, const struct cancel *cancel, struct err *e) {
    if (servers->count == 0) {
        return 0;
    }
    SCOPED(vigil) struct vigil vigil;
    struct mcp_wait wait = {sandbox, &vigil, cancel};

    int r = vigil_begin(&vigil, sandbox, e);
    for (size_t i = 0; r == 0 && i < servers->count; i++) {
        mcp_launch(&servers->clients[i], sandbox, e); /* a failure comes again below */
    }
    for (size_t i = 0; r == 0 && i < servers->count; i++) {
        r = learn_tools(servers, &servers->clients[i], settings->tools != NULL, &wait, e);
    }
    return r < 0 ? r : vigil_end(&vigil, cancel, e);
}
