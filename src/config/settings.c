#include "config/settings.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "config/network.h"
#include "config/proxy.h"
#include "core/file.h"
#include "core/mem.h"

static int apply_defaults(struct settings *settings, struct err *e) {
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->fallback &&
            option_set(option, settings, option->fallback, OPTION_SOURCE_DEFAULT, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int settings_load_users(struct settings *settings, struct err *e) {
    SCOPED(mem) char *folder = paths_config();
    SCOPED(mem) char *path = xasprintf("%s/config.toml", folder);

    if (apply_defaults(settings, e) < 0) {
        return e->code;
    }
    int r = config_file_apply(path, settings, e);
    return r == -ENOENT ? 0 : r;
}

static int apply_variable(const struct option *option, const char *name, struct settings *settings,
                          struct err *e) {
    const char *value = name ? getenv(name) : NULL;

    if (!value || span_trim(span_of(value)).len == 0) {
        return 0;
    }
    /* A list has an item on each line. */
    for (struct span rest = span_of(value), item;
         span_split(&rest, option_is_list(option) ? '\n' : '\0', &item);) {
        SCOPED(mem) char *text = xmemdup(item.ptr, item.len - span_ends(item, "\r"));
        if (span_trim(item).len > 0 && option_set(option, settings, text, name, e) < 0) {
            return err_set(e, e->code, "the variable %s %s", name, e->msg);
        }
    }
    if (option == OPTION_OF(api_key)) {
        free((char *)mem_take(&settings->api_key_url));
    }
    if (option->type == OPTION_KEY) {
        settings_withhold(settings, name);
    }
    return 0;
}

static int apply_variables(const struct option *option, struct settings *settings, struct err *e) {
    SCOPED(mem) char *own = option->keys[0] ? option_variable(option) : NULL;

    for (size_t i = COUNT(option->variables); i-- > 0;) {
        /* Other programs give CONTAINER_RUNTIME values of their own, which are not for us. */
        if (apply_variable(option, option->variables[i], settings, e) < 0 &&
            option->type != OPTION_CHOICE) {
            return e->code;
        }
    }
    return apply_variable(option, own, settings, e);
}

static int apply_environment(struct settings *settings, struct err *e) {
    for (const struct option *option = options; option < options + option_count; option++) {
        if (apply_variables(option, settings, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

/* Variables and flags are applied after a project's file, and have the last word. */
static bool leads_to_pod(const struct settings *asked, const struct settings *so_far) {
    SCOPED(settings) struct settings outer = SETTINGS_INIT;

    apply_variables(OPTION_OF(runtime), &outer, &(struct err){0});
    return settings_choose_kubernetes(asked->runtime ? asked : outer.runtime ? &outer : so_far);
}

static int apply_projects(const struct flags *flags, const struct visit *visit,
                          struct settings *settings, struct err *e) {
    SCOPED(settings) struct settings asked = SETTINGS_INIT;

    if (flags_apply(flags, &asked, e) < 0) {
        return e->code;
    }
    if (asked.config) {
        return config_file_apply(asked.config, settings, e);
    }
    if (visit->has_no_project) {
        return 0;
    }
    SCOPED(project_file)
    struct project_file file = PROJECT_FILE_INIT(visit->folder ? visit->folder : asked.working_dir);
    int r = project_file_apply(&file, settings, e);
    if (r < 0) {
        return r == -ENOENT ? 0 : r;
    }
    r = asked.trust ? 0 : project_file_check_trust(&file, leads_to_pod(&asked, settings), e);
    return r == PROJECT_FILE_UNTRUSTED && visit->judge ? visit->judge(visit->context, &file, e) : r;
}

/* --pristine first unsets what would make a sandbox depend on who starts it. Limits and deny rules
 * go on binding. */
static int apply_flags(const struct flags *flags, struct settings *settings, struct err *e) {
    static const size_t personal[] = {
        offsetof(struct settings, volumes),   offsetof(struct settings, private_folders),
        offsetof(struct settings, env),       offsetof(struct settings, secrets),
        offsetof(struct settings, publish),   offsetof(struct settings, setup),
        offsetof(struct settings, workspace),
    };

    if (flags_have(flags, OPTION_OF(is_pristine)->name)) {
        for (size_t i = 0; i < COUNT(personal); i++) {
            option_unset(option_of(personal[i]), settings);
        }
    }
    return flags_apply(flags, settings, e);
}

const char *settings_working_dir(const struct settings *settings) {
    return settings->working_dir ? settings->working_dir : ".";
}

bool settings_passes_link_in(const char *project, struct span path) {
    SCOPED(buf) struct buf walked = BUF_INIT(PATH_MAX);
    SCOPED(mem) char *home = paths_home();
    struct stat st;

    buf_add_text(&walked, span_starts(path, "/") ? "/" : span_skip(&path, "~/") ? home : ".");
    for (struct span part; span_split(&path, '/', &part);) {
        SCOPED(mem) char *folder = realpath(buf_text(&walked), NULL);
        if (!buf_printf(&walked, "/%.*s", SPAN_ARG(part)) ||
            (folder && path_within(folder, project) && lstat(walked.ptr, &st) == 0 &&
             S_ISLNK(st.st_mode))) {
            return true;
        }
    }
    return false;
}

/* A link in the project may be a sandbox's work, and can change while the settings, and any trust
 * in them, stay the same. */
static int check_volumes(const struct settings *settings, struct err *e) {
    SCOPED(mem) char *project = realpath(settings_working_dir(settings), NULL);

    for (size_t i = 0; project && i < settings->volumes.count; i++) {
        struct span host = span_of(settings->volumes.items[i]);

        /* HOST may hold colons, and ends at the last one that a slash follows. */
        while (host.len > 0 && !span_starts(span_of(host.ptr + host.len), ":/")) {
            host.len--;
        }
        if (settings_passes_link_in(project, host)) {
            return err_set(e, -ELOOP,
                           "the volume %.*s is reached through a link in the project, which anyone "
                           "could have aimed at your files. Name its real path",
                           SPAN_ARG(host));
        }
    }
    return 0;
}

/* Its folder is sent to the engine, and may be copied into the image. */
static int check_dockerfile(const struct settings *settings, struct err *e) {
    const char *path = settings->dockerfile;

    if (!path) {
        return 0;
    }
    SCOPED(mem) char *project = realpath(settings_working_dir(settings), NULL);
    const char *slash = strrchr(path, '/');
    if (project && slash &&
        settings_passes_link_in(project, (struct span){path, (size_t)(slash - path)})) {
        return err_set(e, -ELOOP,
                       "the Dockerfile %s is reached through a link in the project, which anyone "
                       "could have aimed at your files. Name its real path",
                       path);
    }
    return 0;
}

/* The one kind of relative path that is left for later, and would then start from our folder. */
static void anchor_volumes(struct strv *volumes, const char *folder) {
    for (size_t i = 0; i < volumes->count; i++) {
        SCOPED(mem) char *volume = volumes->items[i];
        volumes->items[i] =
            strchr("/~:", *volume) ? mem_take(&volume) : xasprintf("%s/%s", folder, volume);
    }
}

int settings_load_for(const struct flags *flags, const struct visit *visit,
                      struct settings *settings, struct err *e) {
    if (settings_load_users(settings, e) < 0 || apply_projects(flags, visit, settings, e) < 0 ||
        apply_environment(settings, e) < 0 || apply_flags(flags, settings, e) < 0) {
        return e->code;
    }
    if (visit->folder) {
        anchor_volumes(&settings->volumes, visit->folder);
        if (option_set(OPTION_OF(working_dir), settings, visit->folder, "--working-dir", e) < 0) {
            return e->code;
        }
    }
    proxy_resolve(settings);
    network_take_secrets(settings);
    if (network_check_groups(settings, e) < 0 || check_dockerfile(settings, e) < 0) {
        return e->code;
    }
    return check_volumes(settings, e);
}

int settings_load(const struct flags *flags, struct settings *settings, struct err *e) {
    return settings_load_for(flags, &(struct visit){0}, settings, e);
}
