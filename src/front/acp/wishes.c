#include "front/acp/wishes.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "config/settings.h"
#include "core/file.h"
#include "core/mem.h"
#include "front/acp/params.h"
#include "session/copying.h"
#include "session/toolset.h"

#define FOLDERS_MAX 32
#define FOLDERS_INSIDE "/folders"

void wishes_drop(struct wishes *wishes) {
    free(wishes->cwd);
    strv_drop(&wishes->folders);
    json_decref(wishes->servers);
    *wishes = (struct wishes){0};
}

static int read_folder(const json_t *value, const char *what, char **out, struct err *e) {
    struct stat st;

    if (params_path(value, what, out, e) < 0) {
        return e->code;
    }
    int number = stat(*out, &st) < 0 ? errno : S_ISDIR(st.st_mode) ? 0 : ENOTDIR;
    return number
               ? err_set(e, JSONRPC_INVALID_PARAMS, "cannot work in %s: %s", *out, strerror(number))
               : 0;
}

static bool is_stdio(const json_t *server) {
    const char *type = json_get_text(server, "type");

    return !*type || strcmp(type, "stdio") == 0;
}

/* No value is quoted: any may be a key. */
static int check_server(const json_t *server, struct err *e) {
    const json_t *args, *env;
    const char *name, *value;

    if (params_text(server, "name", &name, e) < 0 || !is_stdio(server)) {
        return name ? 0 : e->code;
    }
    if (params_text(server, "command", &value, e) < 0 ||
        params_list(server, "args", &args, e) < 0 || params_list(server, "env", &env, e) < 0) {
        return e->code;
    }
    bool is_sound = *value;
    for (size_t i = 0; i < json_array_size(args); i++) {
        is_sound = is_sound && params_string(json_array_get(args, i));
    }
    for (size_t i = 0; i < json_array_size(env); i++) {
        is_sound = is_sound && params_text(json_array_get(env, i), "name", &name, e) == 0 &&
                   params_text(json_array_get(env, i), "value", &value, e) == 0 && *name &&
                   !strchr(name, '=');
    }
    return is_sound ? 0
                    : err_set(e, JSONRPC_INVALID_PARAMS,
                              "it needs a command, strings as args, and a name and a value for "
                              "each item of env");
}

int wishes_read(const json_t *params, struct wishes *out, struct err *e) {
    const json_t *servers, *folders;

    if (read_folder(json_object_get(params, "cwd"), "cwd", &out->cwd, e) < 0 ||
        params_list(params, "mcpServers", &servers, e) < 0 ||
        params_list(params, "additionalDirectories", &folders, e) < 0) {
        return e->code;
    }
    if (json_array_size(folders) > FOLDERS_MAX) {
        return err_set(e, JSONRPC_INVALID_PARAMS, "there are more than %d additionalDirectories",
                       FOLDERS_MAX);
    }
    for (size_t i = 0; i < json_array_size(folders); i++) {
        SCOPED(mem) char *folder = NULL;
        if (read_folder(json_array_get(folders, i), "each of additionalDirectories", &folder, e) <
            0) {
            return e->code;
        }
        strv_add(&out->folders, folder);
    }
    for (size_t i = 0; i < json_array_size(servers); i++) {
        if (check_server(json_array_get(servers, i), e) < 0) {
            return err_wrap(e, "mcpServers[%zu]", i);
        }
    }
    out->servers = json_is_array(servers) ? json_deep_copy(servers) : json_array();
    return 0;
}

bool wishes_equal(const struct wishes *a, const struct wishes *b) {
    bool is_equal = strcmp(a->cwd, b->cwd) == 0 && json_equal(a->servers, b->servers) &&
                    a->folders.count == b->folders.count;

    for (size_t i = 0; is_equal && i < a->folders.count; i++) {
        is_equal = strcmp(a->folders.items[i], b->folders.items[i]) == 0;
    }
    return is_equal;
}

static void describe_server(const json_t *server, struct extension *out) {
    const json_t *args = json_object_get(server, "args"), *env = json_object_get(server, "env");

    strv_add(&out->argv, json_get_text(server, "command"));
    for (size_t i = 0; i < json_array_size(args); i++) {
        strv_add(&out->argv, json_string_value(json_array_get(args, i)));
    }
    for (size_t i = 0; i < json_array_size(env); i++) {
        const json_t *item = json_array_get(env, i);
        strv_setenv(&out->env, json_get_text(item, "name"), json_get_text(item, "value"));
    }
}

static void grant_servers(const json_t *servers, struct settings *settings,
                          const struct notifier *notifier) {
    SCOPED(strv) struct strv reserved = {0};

    toolset_add_reserved_names(&reserved);
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        const char *name = json_get_text(server, "name");
        struct extension *added = is_stdio(server) ? extensions_offer(&settings->extensions, name,
                                                                      &reserved, "the editor")
                                                   : NULL;
        if (added) {
            describe_server(server, added);
        } else {
            notify(
                notifier, NOTICE_INFO, "going on without the editor's MCP server %.80s: %s", name,
                is_stdio(server) ? "there are too many" : "hutch speaks to servers by stdio only");
        }
    }
}

/* Why it is not shown, or NULL. */
static const char *find_objection(const struct settings *settings, const char *real) {
    bool has_no_mounts = settings->mount && strcmp(settings->mount, "none") == 0;

    return !real                    ? "it is gone"
           : paths_holds_home(real) ? "it holds your home"
           : has_no_mounts          ? "--mount is none"
           : settings->hidden.count ? "--hide could not cover it"
           : settings->workspace    ? "a workspace keeps the mounts that it was made with"
           : copying_engine_is_remote(settings) ? "the engine is on another machine"
                                                : NULL;
}

/* Read-only, since undo and the guard on git's files cover the project alone. */
static void grant_folder(const char *folder, size_t number, struct settings *settings,
                         const struct notifier *notifier, struct buf *news) {
    SCOPED(mem) char *real = realpath(folder, NULL);
    const char *objection = find_objection(settings, real);

    if (objection) {
        notify(notifier, NOTICE_INFO, "the sandbox does not see %s: %s", folder, objection);
        return;
    }
    const char *name = strrchr(folder, '/') + 1;
    SCOPED(mem)
    char *inside = xasprintf(FOLDERS_INSIDE "/%zu-%.*s", number, (int)strcspn(name, ":"), name);
    strv_push(&settings->volumes, xasprintf("%s:%s:ro", real, inside));
    buf_printf(news, "The user's folder %s can be read at %s.\n", folder, inside);
}

void wishes_grant(const struct wishes *wishes, struct settings *settings,
                  const struct notifier *notifier, struct buf *news) {
    SCOPED(mem) char *project = realpath(wishes->cwd, NULL);

    grant_servers(wishes->servers, settings, notifier);
    for (size_t i = 0; project && i < wishes->folders.count; i++) {
        const char *folder = wishes->folders.items[i];
        /* One in the project is seen already, or is a link that a sandbox may have made. */
        if (!path_within(folder, wishes->cwd) &&
            !settings_passes_link_in(project, span_of(folder))) {
            grant_folder(folder, i + 1, settings, notifier, news);
        }
    }
}
