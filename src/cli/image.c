#include <unistd.h>

#include "base/signals.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/common.h"
#include "config/proxy.h"
#include "core/mem.h"
#include "front/console.h"
#include "front/report.h"
#include "image/digest.h"
#include "image/reference.h"
#include "image/registry/pull.h"
#include "image/store.h"

struct errand {
    const struct settings *settings;
    struct strv operands;
    struct console console;
    struct notifier notifier;
    struct cancel cancel;
};

/* Someone may have removed it already. */
static void announce(struct errand *errand, const char *name) {
    SCOPED(image) struct image image = IMAGE_INIT;
    SCOPED(mem) char *normal = NULL;
    struct err ignored;

    if (reference_normalize(name, &normal, &ignored) == 0 &&
        image_open(name, &image, &ignored) == 0) {
        notify(&errand->notifier, NOTICE_INFO, "stored %s (%.*s)", normal, IMAGE_SHORT_ID_LEN,
               digest_hex(image.id));
    }
}

static int pull(struct errand *errand, struct err *e) {
    const struct http_route route = proxy_route(errand->settings);
    const char *name = *errand->operands.items;

    if (image_pull(name, &route, &errand->notifier, &errand->cancel, e) < 0) {
        return e->code;
    }
    announce(errand, name);
    return 0;
}

static int import(struct errand *errand, struct err *e) {
    const char *path = errand->operands.items[0], *name = errand->operands.items[1];

    if (strcmp(name, "host") == 0) {
        return err_set(e, -EINVAL, "--image host means this machine's files. Take another name");
    }
    if (image_import(path, name, &errand->notifier, &errand->cancel, e) < 0) {
        return e->code;
    }
    announce(errand, name);
    return 0;
}

static const char *shown_name(const json_t *image) {
    return *json_get_text(image, "name") ? json_get_text(image, "name") : "(in use)";
}

static bool print_table(struct console *console, const json_t *images) {
    SCOPED(buf) struct buf table = BUF_INIT(SIZE_MAX / 8); /* it is all in memory already */
    int width = (int)strlen("NAME");

    for (size_t i = 0; i < json_array_size(images); i++) {
        width = MAX(width, (int)strlen(shown_name(json_array_get(images, i))));
    }
    buf_printf(&table, "%-*s  %-*s  %8s  CREATED\n", width, "NAME", IMAGE_SHORT_ID_LEN, "ID",
               "SIZE");
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        const char *created = json_get_text(image, "created");
        int day_len = (int)MIN(strspn(created, "0123456789-"), strlen("2000-01-01"));
        buf_printf(&table, "%-*s  %.*s  %8s  %.*s\n", width, shown_name(image), IMAGE_SHORT_ID_LEN,
                   digest_hex(json_get_text(image, "id")), TEXT_SIZE(json_get_count(image, "size")),
                   MAX(day_len, 1), day_len ? created : "-");
    }
    return console_write(console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&table));
}

static int list(struct errand *errand, struct err *e) {
    SCOPED(json) json_t *images = json_array();

    image_collect(NULL, e); /* the list is true without it */
    if (image_list(images, e) < 0) {
        return e->code;
    }
    if (errand->settings->json) {
        return cli_check_printed(report_print(images), e);
    }
    if (json_array_size(images) == 0) {
        notify(&errand->notifier, NOTICE_INFO, "no image is stored; `hutch image pull` gets one");
        return 0;
    }
    return cli_check_printed(print_table(&errand->console, images), e);
}

static int remove_all(struct errand *errand, struct err *e) {
    return image_remove(&errand->operands, &errand->notifier, e);
}

static const struct verb {
    const char *name, *usage;
    size_t operands_min, operands_max;
    int (*run)(struct errand *errand, struct err *e);
} verbs[] = {
    {"pull", "REF", 1, 1, pull},
    {"import", "TAR NAME", 2, 2, import},
    {"list", "[--json]", 0, 0, list},
    {"rm", "NAME...", 1, SIZE_MAX, remove_all},
};

static const struct verb *find_verb(const struct settings *settings, const struct strv *words,
                                    struct err *e) {
    for (const struct verb *verb = verbs; words->count > 0 && verb < verbs + COUNT(verbs); verb++) {
        if (strcmp(verb->name, *words->items) != 0) {
            continue;
        }
        if (words->count - 1 < verb->operands_min || words->count - 1 > verb->operands_max ||
            (settings->json && verb->run != list)) {
            err_set(e, -EINVAL, "write: hutch image %s %s", verb->name, verb->usage);
            return NULL;
        }
        return verb;
    }
    err_set(e, -EINVAL, "`hutch image` takes pull REF, import TAR NAME, list or rm NAME...");
    return NULL;
}

static int run(const struct settings *settings, const struct strv *words) {
    struct errand errand = {settings, strv_after(*words, 1), console_open(settings->verbose)};
    struct err e;

    const struct verb *verb = find_verb(settings, words, &e);
    if (!verb) {
        return cli_refuse(&e);
    }
    if (settings->dry_run) {
        return 0;
    }
    errand.notifier = (struct notifier){console_notice, &errand.console};
    errand.cancel = (struct cancel){signals_watch_endings(), CLOCK_NEVER};
    int r = verb->run(&errand, &e);
    if (r == 0) {
        return 0;
    }
    console_error(&errand.console, e.msg);
    if (r == CANCEL_INTERRUPTED) {
        return status_exit_code(STATUS_INTERRUPTED, signals_take(errand.cancel.fd));
    }
    return r == -EINVAL ? status_exit_code(STATUS_USAGE_ERROR, 0) : EXIT_FAILURE;
}

const struct command command_image = {
    .name = "image",
    .operands = "pull|import|list|rm [ARG...]",
    .summary = "manage the images of the native runtime",
    .details = "  pull REF          download from a registry, with the login that docker has\n"
               "  import TAR NAME   from `docker save`, an OCI layout or a root; - is stdin\n"
               "  list [--json]\n"
               "  rm NAME...        by name or id\n"
               "Exit codes: 1 it failed; 2 usage_error.",
    .groups = OPTIONS_IMAGES | OPTIONS_JSON,
    .run = run,
};
