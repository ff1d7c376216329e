#include "front/batch/leeway.h"

#include "base/paths.h"
#include "base/text.h"
#include "config/flags.h"
#include "config/hidden.h"
#include "config/network.h"
#include "config/reach.h"
#include "core/file.h"
#include "core/mem.h"
#include "front/batch/tasks.h"

#define AT(member) offsetof(struct settings, member)

#define LINE_GROUPS                                                                       \
    (OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT | \
     OPTIONS_TIME | OPTIONS_TASK)

/* A value that has been set, and is yet to be judged. */
struct wish {
    const struct leeway *leeway;
    const struct option *option;
    const char *value; /* as it was stored */
    bool is_in_reach;  /* of a project's config */
};

void leeway_drop(struct leeway *leeway) {
    free(leeway->project);
    free(leeway->folder);
}

static int allow_if(bool is_allowed, const struct wish *wish, struct err *e) {
    SCOPED(mem) char *shown = option_conceal(wish->option, wish->value);

    return is_allowed ? 0
                      : err_set(e, -EPERM,
                                "\"%s\": \"%.80s\" could widen the sandbox or redirect your key, "
                                "which a line may not. Pass --%s to the whole batch",
                                wish->option->name, shown, wish->option->name);
}

static int judge_harmless(const struct wish *wish, struct err *e) {
    return allow_if(true, wish, e);
}

/* A runtime that the user has named is never swapped. */
static int judge_runtime(const struct wish *wish, struct err *e) {
    const char *named = wish->leeway->batch->runtime;

    return allow_if(strcmp(named, wish->value) == 0 ||
                        (strcmp(named, "auto") == 0 && wish->is_in_reach),
                    wish, e);
}

/* Nor is an image swapped for the host's own system folders. On a cluster, its shell runs before
 * the walls are up. */
static int judge_image(const struct wish *wish, struct err *e) {
    const struct settings *batch = wish->leeway->batch;
    bool may_be_host = batch->image ? strcmp(batch->image, "host") == 0 : !batch->dockerfile;

    if (settings_choose_kubernetes(batch) && !batch->trust &&
        !(batch->image && strcmp(batch->image, wish->value) == 0)) {
        return err_set(e, -EPERM,
                       "\"image\": \"%.80s\" could widen the sandbox on Kubernetes. If you trust "
                       "the images that the lines name, pass --trust",
                       wish->value);
    }
    return allow_if(may_be_host || strcmp(wish->value, "host") != 0, wish, e);
}

/* With no value, it would be the host's. */
static int judge_variable(const struct wish *wish, struct err *e) {
    return allow_if(strchr(wish->value, '=') != NULL, wish, e);
}

static int judge_setup(const struct wish *wish, struct err *e) {
    return allow_if(strcmp(wish->leeway->batch->net, "open") == 0, wish, e);
}

static int judge_store(const struct wish *wish, struct err *e) {
    return allow_if(
        strcmp(wish->value, "off") == 0 || strcmp(wish->leeway->batch->store, "on") == 0, wish, e);
}

static int judge_output(const struct wish *wish, struct err *e) {
    return err_set(e, -EINVAL,
                   "\"%s\" is not for a batch, where a task has one result line, which "
                   "holds its patch",
                   wish->option->name);
}

static bool is_hidden(const struct leeway *leeway, const char *path) {
    SCOPED(strv) struct strv patterns = {0};

    hidden_add_patterns(&leeway->batch->hidden, leeway->project, &patterns);
    return hidden_covers(&patterns, path);
}

/* Returns the real path, or NULL. */
static char *locate(const struct wish *wish, struct err *e) {
    char *real = strcmp(wish->value, "-") == 0 ? NULL : realpath(wish->value, NULL);

    if (!real) {
        err_set(e, -ENOENT, "\"%s\": %s: %s", wish->option->name, wish->value,
                strerror(strcmp(wish->value, "-") == 0 ? ENOENT : errno));
    }
    return real;
}

/* What is read goes to the model, or into the sandbox. */
static int judge_file(const struct wish *wish, struct err *e) {
    const struct leeway *leeway = wish->leeway;
    SCOPED(mem) char *real = locate(wish, e);

    if (!real) {
        return e->code;
    }
    const char *rest = path_within(real, leeway->project);
    bool is_shown = rest && strcmp(leeway->batch->mount, "none") != 0;
    bool is_beside = leeway->folder && path_within(real, leeway->folder);
    bool is_kept_out = paths_is_own(real) || (rest && *rest && is_hidden(leeway, rest + 1));
    return (is_shown || is_beside) && !is_kept_out
               ? 0
               : err_set(e, -EPERM,
                         "\"%s\": a line may name what is in the project and not hidden, or in the "
                         "folder of the tasks, and %s is neither. Move it there",
                         wish->option->name, real);
}

/* Patterns, private folders and the guards on a live mount's .git all start at the project, and
 * would miss from another folder. */
static int judge_folder(const struct wish *wish, struct err *e) {
    const struct settings *batch = wish->leeway->batch;
    SCOPED(mem) char *real = locate(wish, e);

    if (!real) {
        return e->code;
    }
    const char *rest = path_within(real, wish->leeway->project);
    if (rest && *rest &&
        (batch->hidden.count + batch->private_folders.count > 0 ||
         strcmp(batch->mount, "rw") == 0)) {
        return err_set(
            e, -EPERM,
            "\"working-dir\" would undo what guards the project under --hide, --private or "
            "--mount rw. Give the batch none of those");
    }
    return rest && !paths_is_own(real)
               ? 0
               : err_set(e, -EPERM,
                         "\"working-dir\": %s is outside the project, so it would widen the "
                         "sandbox. Run the batch in a folder that holds it",
                         real);
}

/* For any other option, a line may do just what a project's config may. */
static const struct {
    size_t offset;
    int (*judge)(const struct wish *wish, struct err *e);
} rules[] = {
    {AT(max_turns), judge_harmless},
    {AT(timeout_ms), judge_harmless},
    {AT(max_output_tokens), judge_harmless},
    {AT(check), judge_harmless},
    {AT(no_store), judge_harmless},
    {AT(no_snapshot), judge_harmless},
    {AT(snapshot), judge_harmless},
    {AT(store), judge_store},
    {AT(runtime), judge_runtime},
    {AT(image), judge_image},
    {AT(env), judge_variable},
    {AT(setup), judge_setup},
    {AT(working_dir), judge_folder},
    {AT(task_file), judge_file},
    {AT(schema), judge_file},
    {AT(attachments), judge_file},
    {AT(instructions), judge_file},
    {AT(skills), judge_file},
    {AT(patch), judge_output},
    {AT(events), judge_output},
};

static int grant(const struct leeway *leeway, const struct flag *flag, struct settings *settings,
                 struct err *e) {
    const struct option *option = flag->option;
    struct wish wish = {leeway, option};

    if (reach_set_untrusted(option, settings, flag->value, "its line", &wish.is_in_reach, e) < 0) {
        return err_set(e, e->code, "\"%s\" %s", option->name, e->msg);
    }
    wish.value = settings->given[option - options].text;
    for (size_t i = 0; i < COUNT(rules); i++) {
        if (rules[i].offset == option->offset) {
            return rules[i].judge(&wish, e);
        }
    }
    return allow_if(wish.is_in_reach, &wish, e);
}

static bool is_for_lines(const struct option *option) {
    return (option->groups & LINE_GROUPS) || option == OPTION_OF(store) ||
           option == OPTION_OF(no_store);
}

/* Programs tend to write max_turns for max-turns. */
static int find_option(const char *key, const struct option **out, struct err *e) {
    SCOPED(mem) char *name = xstrdup(key);
    struct nearest nearest = {.word = name};

    for (char *c = name; (c = strchr(c, '_'));) {
        *c = '-';
    }
    for (const struct option *option = options; option < options + option_count; option++) {
        bool is_offered = option_is_flag(option) && is_for_lines(option);
        if (strcmp(option->name, name) == 0) {
            *out = option;
            return is_offered ? 0 : err_set(e, -EINVAL, "\"%s\" cannot be set on a line", key);
        }
        if (is_offered) {
            nearest_offer(&nearest, option->name);
        }
    }
    return nearest.best ? err_set(e, -EINVAL, "unknown option \"%.60s\". Did you mean \"%s\"?", key,
                                  nearest.best)
                        : err_set(e, -EINVAL,
                                  "unknown option \"%.60s\". A line has \"id\", \"task\" and the "
                                  "options of `hutch batch --help`",
                                  key);
}

/* As in a config file, the names of --tools may be a list. */
static json_t *join_names(const json_t *list) {
    SCOPED(buf) struct buf names = BUF_INIT(TASKS_BYTES_MAX);

    for (size_t i = 0; i < json_array_size(list); i++) {
        SCOPED(mem) char *name = task_text_of(json_array_get(list, i));
        if (!name) {
            return NULL;
        }
        buf_printf(&names, "%s%s", i > 0 ? "," : "", name);
    }
    return json_string(names.len > 0 ? names.ptr : "none");
}

static int add_member(struct flags *flags, const char *key, const json_t *value, struct err *e) {
    const struct option *option = NULL;

    if (strcmp(key, "id") == 0 || strcmp(key, "task") == 0) {
        return 0;
    }
    if (find_option(key, &option, e) < 0) {
        return e->code;
    }
    SCOPED(json)
    json_t *names = option->type == OPTION_NAMES && json_is_array(value) ? join_names(value) : NULL;
    return flags_add_json(flags, option, names ? names : value, task_text_of, e);
}

int leeway_apply(const struct leeway *leeway, const json_t *line, struct settings *settings,
                 struct err *e) {
    SCOPED(flags) struct flags flags = {0};
    const char *key;
    json_t *value;

    json_object_foreach((json_t *)line, key, value) {
        if (add_member(&flags, key, value, e) < 0) {
            return e->code;
        }
    }
    for (size_t i = 0; i < flags.count; i++) {
        if (grant(leeway, &flags.items[i], settings, e) < 0) {
            return e->code;
        }
    }
    /* A folder of skills may hold links, and "working-dir" leaves some outside the project. */
    settings->foreign_folders[0] = paths_holds_home(leeway->project) ? NULL : leeway->project;
    settings->foreign_folders[1] = flags_have(&flags, "skills") ? leeway->folder : NULL;
    if (settings->found_url && strcmp(settings->model, leeway->batch->model) != 0) {
        settings->found_url = NULL;
    }
    return network_check_groups(settings, e);
}
