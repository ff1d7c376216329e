#include "session/terms.h"

#include <inttypes.h>

#include "base/paths.h"
#include "config/hidden.h"
#include "config/reach.h"
#include "core/mem.h"
#include "image/reference.h"
#include "runtime/native/root.h"
#include "runtime/spec.h"
#include "session/volumes.h"

#define AT(member) offsetof(struct settings, member)
#define MEMBER(settings, option) ((char *)(settings) + (option)->offset)

static const size_t terms[] = {
    AT(runtime),         AT(image), AT(dockerfile),   AT(mount), AT(volumes),    AT(hidden),
    AT(private_folders), AT(user),  AT(memory_bytes), AT(cpus),  AT(disk_bytes), AT(pids),
    AT(oci_runtime),     AT(gpus),  AT(setup),
};

static bool is_term(const struct option *option) {
    for (size_t i = 0; i < COUNT(terms); i++) {
        if (terms[i] == option->offset) {
            return true;
        }
    }
    return false;
}

static char *spell_size(uint64_t bytes) {
    size_t unit = 0;

    for (; unit < 3 && bytes % KIB == 0; unit++) {
        bytes /= KIB;
    }
    return xasprintf("%" PRIu64 "%c", bytes, "bkmg"[unit]);
}

/* A mount is spelled as it resolves, so that it means the same from any folder. */
static int spell_item(const struct option *option, const char *item, struct strv *out,
                      struct err *e) {
    SCOPED(mounts) struct mounts one = {0};

    if ((option->offset == AT(volumes) && volumes_add_shared(&one, item, e) < 0) ||
        (option->offset == AT(private_folders) && volumes_add_private(&one, item, e) < 0)) {
        return e->code;
    }
    const struct mount *mount = one.items;
    strv_push(out, !mount ? xstrdup(item)
                          : xasprintf("%s%s%s%s", mount->source, *mount->source ? ":" : "",
                                      mount->target, mount->kind == MOUNT_PROTECTED ? ":ro" : ""));
    return 0;
}

/* Adds the option's values, of which there may be none, each in the one way that it is recorded. */
static int spell(const struct option *option, const struct settings *settings, struct strv *out,
                 struct err *e) {
    const void *member = MEMBER(settings, option);

    if (option_is_list(option)) {
        const struct strv *list = member;
        for (size_t i = 0; i < list->count; i++) {
            if (spell_item(option, list->items[i], out, e) < 0) {
                return e->code;
            }
        }
    } else if (option->type == OPTION_SHARE) {
        if (*(const double *)member > 0) {
            strv_push(out, xasprintf("%.9g", *(const double *)member));
        }
    } else if (option->type == OPTION_SIZE || option->type == OPTION_COUNT) {
        uint64_t number = *(const uint64_t *)member;
        if (number > 0) {
            strv_push(out, option->type == OPTION_SIZE ? spell_size(number)
                                                       : xasprintf("%" PRIu64, number));
        }
    } else {
        const char *text = *(const char *const *)member;
        if (text && (option->offset != AT(runtime) || strcmp(text, RUNTIME_AUTO) != 0)) {
            strv_add(out, text);
        }
    }
    return 0;
}

int terms_list(const struct settings *settings, struct strv *out, struct err *e) {
    for (const struct option *option = options; option < options + option_count; option++) {
        SCOPED(strv) struct strv values = {0};
        if (is_term(option) && spell(option, settings, &values, e) < 0) {
            return e->code;
        }
        for (size_t i = 0; i < values.count; i++) {
            strv_push(out, xasprintf("%s=%s", option->name, values.items[i]));
        }
    }
    return 0;
}

/* To pass over a term might be to drop a limit. */
static int load_term(const char *term, struct settings *recorded, struct err *e) {
    struct span name = {term, strcspn(term, "=")};

    for (const struct option *option = options; option < options + option_count; option++) {
        if (is_term(option) && span_is(name, option->name)) {
            return option_set(option, recorded, term + name.len + 1, "the workspace", e) < 0
                       ? err_set(e, e->code, "its --%s %s", option->name, e->msg)
                       : 0;
        }
    }
    return err_set(e, RECORD_TOO_NEW, "this hutch does not know its --%.*s. Update hutch",
                   SPAN_ARG(name));
}

/* The sandbox may have put a link where a volume was, if it can write the folder above. */
static int check_volumes(const struct settings *recorded, struct err *e) {
    SCOPED(strv) struct strv now = {0};

    if (spell(option_of(AT(volumes)), recorded, &now, e) < 0) {
        return err_set(e, e->code, "%s. Put that back, or remove the workspace", e->msg);
    }
    for (size_t i = 0; i < now.count; i++) {
        if (strcmp(now.items[i], recorded->volumes.items[i]) != 0) {
            return err_set(e, -ELOOP, "--volume %s now leads through a link. Put the folder back",
                           recorded->volumes.items[i]);
        }
    }
    return 0;
}

static int load(const struct workspace *workspace, struct settings *recorded, struct err *e) {
    const struct strv *given = &workspace->record.options;
    int r = 0;

    for (size_t i = 0; i < given->count && r == 0; i++) {
        r = load_term(given->items[i], recorded, e);
    }
    return r < 0 || check_volumes(recorded, e) < 0
               ? err_wrap(e, "cannot open the workspace %s", workspace->name)
               : 0;
}

/* What a value comes to, for comparing. The record has it as the user wrote it. */
static char *meaning_of(const struct option *option, const char *text) {
    char *plain = NULL;

    if (option->offset == AT(image) && strcmp(text, ROOT_HOST) != 0) {
        reference_normalize(text, &plain, &(struct err){0});
    } else if (option->offset == AT(dockerfile)) {
        plain = realpath(text, NULL);
    } else if (option->offset == AT(hidden)) {
        plain = hidden_pattern(text);
    }
    return plain ? plain : xstrdup(text);
}

static bool has_same(const struct option *option, const struct strv *values, const char *text) {
    SCOPED(mem) char *meant = meaning_of(option, text);

    for (size_t i = 0; i < values->count; i++) {
        SCOPED(mem) char *other = meaning_of(option, values->items[i]);
        if (strcmp(meant, other) == 0) {
            return true;
        }
    }
    return false;
}

/* These say how to make a sandbox, and set no bounds to it. */
static bool is_recipe(const struct option *option) {
    return option->offset == AT(runtime) || option->offset == AT(image) ||
           option->offset == AT(dockerfile) || option->offset == AT(setup);
}

/* A recipe in a file or a variable is for sandboxes yet to be made, so it gives way. */
static int differ(const struct workspace *workspace, const struct settings *asked,
                  const struct option *option, const char *wanted, const struct strv *had,
                  const struct notifier *notifier, struct err *e) {
    const char *source = option_source(option, asked);
    bool is_flag = !source || option_came_as_flag(option, asked) || option_is_list(option);
    SCOPED(mem)
    char *made = had->count == 0 || option_is_list(option)
                     ? xasprintf("without --%s", option->name)
                     : xasprintf("with --%s %.200s, not", option->name, *had->items);
    SCOPED(mem) char *from = is_flag ? xstrdup("") : xasprintf(" (from %s)", source);
    SCOPED(mem)
    char *difference =
        xasprintf("the workspace %s was made %s %.200s%s", workspace->name, made, wanted, from);

    if (!is_flag && is_recipe(option)) {
        notify(notifier, NOTICE_INFO, "%s, and stays as it is", difference);
        return 0;
    }
    return err_set(e, WORKSPACE_CONFLICT,
                   "%s. Leave that out, name another workspace, or start afresh with: hutch "
                   "sandbox stop %s --rm",
                   difference, workspace->name);
}

static size_t member_size(const struct option *option) {
    if (option_is_list(option)) {
        return sizeof(struct strv);
    }
    return option_is_number(option) || option->type == OPTION_SIZE ? sizeof(uint64_t)
                                                                   : sizeof(const char *);
}

/* What an untrusted project may not do to the user, a workspace may not do to them in silence. */
static bool widens(const struct option *option, const struct settings *before,
                   const struct settings *after) {
    if (is_recipe(option) || option->offset == AT(private_folders)) {
        return false; /* these have done all that they will do to the host */
    }
    return option->reach == PROJECT_MAY_NOT ||
           (option->reach == PROJECT_MAY_TIGHTEN &&
            reach_looseness(option, after) > reach_looseness(option, before));
}

static int compare(const struct workspace *workspace, const struct option *option,
                   const struct settings *settings, const struct settings *recorded,
                   const struct notifier *notifier, struct buf *wider, struct err *e) {
    SCOPED(strv) struct strv wanted = {0};
    SCOPED(strv) struct strv had = {0};

    if (spell(option, settings, &wanted, e) < 0 || spell(option, recorded, &had, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < wanted.count; i++) {
        if (!has_same(option, &had, wanted.items[i])) {
            return differ(workspace, settings, option, wanted.items[i], &had, notifier, e);
        }
    }
    for (size_t i = 0; i < had.count; i++) {
        if (!strv_has(&wanted, had.items[i]) && widens(option, settings, recorded)) {
            buf_printf(wider, " --%s %s", option->name, had.items[i]);
        }
    }
    return 0;
}

int terms_inherit(const struct workspace *workspace, struct settings *settings,
                  struct settings *recorded, const struct notifier *notifier, struct err *e) {
    SCOPED(buf) struct buf wider = BUF_INIT(RECORD_MAX);

    if (load(workspace, recorded, e) < 0) {
        return e->code;
    }
    settings->project_holds_home = paths_holds_home(workspace->project);
    for (const struct option *option = options; option < options + option_count; option++) {
        if (!is_term(option)) {
            continue;
        }
        if (!settings->runs_nothing &&
            compare(workspace, option, settings, recorded, notifier, &wider, e) < 0) {
            return e->code;
        }
        memcpy(MEMBER(settings, option), MEMBER(recorded, option), member_size(option));
    }
    if (wider.len > 0) {
        notify(notifier, NOTICE_INFO, "the workspace %s was made with%s", workspace->name,
               wider.ptr);
    }
    return 0;
}
