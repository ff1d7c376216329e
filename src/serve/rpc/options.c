#include "serve/rpc/options.h"

#include "base/text.h"
#include "config/settings.h"
#include "core/mem.h"
#include "serve/rpc/framing.h"

static bool is_offered(const struct option *option) {
    return option_is_flag(option) && ((option->groups & RPC_OPTION_GROUPS) ||
                                      option == OPTION_OF(config) || option == OPTION_OF(trust));
}

static int find_option(const char *name, const struct option **out, struct err *e) {
    struct nearest nearest = {.word = name};

    for (const struct option *option = options; option < options + option_count; option++) {
        if (is_offered(option) && strcmp(option->name, name) == 0) {
            *out = option;
            return 0;
        }
        if (is_offered(option)) {
            nearest_offer(&nearest, option->name);
        }
    }
    return err_set(e, -EINVAL, "a sandbox has no option \"%.60s\". %s%s", name,
                   nearest.best ? "The nearest is " : "See `hutch rpc --help`",
                   nearest.best ? nearest.best : "");
}

static int add_option(struct flags *flags, const char *name, const json_t *value, struct err *e) {
    const struct option *option = NULL;

    return find_option(name, &option, e) < 0
               ? e->code
               : flags_add_json(flags, option, value, rpc_name_from_json, e);
}

/* A library must not show a sandbox the folder that its program happens to run in. */
static int leave_project_out(struct flags *flags, struct err *e) {
    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = &flags->items[i];
        if (flag->option == OPTION_OF(hidden) ||
            (flag->option == OPTION_OF(mount) && strcmp(flag->value, "none") != 0)) {
            return err_set(e, -EINVAL, "the option \"%s\" needs a project; name its folder",
                           flag->option->name);
        }
    }
    flags_add(flags, OPTION_OF(mount), "none");
    return 0;
}

int rpc_load_settings(const struct rpc_call *call, const struct flags *ours,
                      struct settings *settings, struct err *e) {
    SCOPED(flags) struct flags flags = {0};
    SCOPED(mem) char *project = rpc_call_text(call, "project");
    const char *name;
    json_t *value;

    for (size_t i = 0; i < ours->count; i++) {
        flags_add(&flags, ours->items[i].option, ours->items[i].value);
    }
    json_object_foreach(json_object_get(call->params, "options"), name, value) {
        if (add_option(&flags, name, value, e) < 0) {
            return e->code;
        }
    }
    if (project) {
        flags_add(&flags, OPTION_OF(working_dir), project);
    }
    struct visit visit = {.has_no_project = !flags_have(&flags, OPTION_OF(working_dir)->name)};
    if (visit.has_no_project && leave_project_out(&flags, e) < 0) {
        return e->code;
    }
    return settings_load_for(&flags, &visit, settings, e);
}
