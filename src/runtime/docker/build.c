#include "runtime/docker/build.h"

#include "base/echo.h"
#include "base/paths.h"
#include "base/text.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "image/registry/login.h"
#include "image/store.h"
#include "runtime/docker/built.h"
#include "runtime/docker/dockerfile.h"
#include "runtime/docker/events.h"
#include "runtime/docker/recipe.h"

#define BUILD_PATIENCE_MS 3600000 /* a step may be silent while it compiles */
#define EXPORT_PATIENCE_MS 600000

static bool is_noise(struct span line) {
    line = span_trim(line);
    return line.len == 0 || span_starts(line, "---> ") ||
           span_starts(line, "Removing intermediate container");
}

/* A base image's pull comes as "status", of which the lines with no bar are few enough to show. */
static void take_event(void *context, const json_t *event) {
    struct echo *echo = context;

    if (*json_get_text(event, "status") && !*json_get_text(event, "progress")) {
        const char *id = json_get_text(event, "id");
        notify(echo->notifier, NOTICE_OUTPUT, "%s%s%s", id, *id ? ": " : "",
               json_get_text(event, "status"));
    }
    echo_feed(echo, json_get_span(event, "stream"));
}

/* On disk, since /tmp may be memory; and with no name, so that no death leaves it behind. */
static int open_spool(struct err *e) {
    SCOPED(mem) char *data = paths_data();
    SCOPED(mem) char *path = xasprintf("%s/build-XXXXXX", data);

    if (file_make_parents(path, 0700, e) < 0) {
        return e->code;
    }
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        return err_sys(e, "make a file in %s", data);
    }
    unlink(path);
    return fd;
}

static int send_build(struct engine *engine, const struct launch *launch,
                      const struct recipe *recipe, int tar_fd, struct err *e) {
    SCOPED(echo) struct echo echo = echo_begin(launch->notifier);
    SCOPED(reply) struct reply reply = REPLY_INIT;
    SCOPED(buf) struct buf path = BUF_INIT(8 * KIB);
    SCOPED(strv) struct strv bases = dockerfile_images(span_of(recipe->text));
    SCOPED(mem) char *logins = NULL;

    echo.is_noise = is_noise;
    if (login_find_for_build(&bases, launch->notifier, launch->cancel, &logins, e) < 0) {
        return e->code;
    }
    buf_printf(&path, "/build?rm=1&forcerm=1&t=%s&dockerfile=", recipe->image);
    text_add_url_encoded(&path, recipe->name);
    struct engine_request request = {"POST",
                                     buf_text(&path),
                                     .tar_fd = &tar_fd,
                                     .fields = logins,
                                     .patience_ms = BUILD_PATIENCE_MS,
                                     .cancel = launch->cancel};
    int r = engine_send(engine, &request, &reply, e);
    if (r == 0) {
        r = events_follow(&reply, take_event, &echo, e);
        engine_reclaim(engine, &reply);
    }
    struct span tail = echo_end(&echo);
    return r == -EREMOTEIO && tail.len > 0 ? err_set(e, r, "%s\n%.*s", e->msg, SPAN_ARG(tail)) : r;
}

/* The context is read again for sending, and what is sent then decides the name. */
static int provide(struct engine *engine, const struct launch *launch, struct recipe *recipe,
                   struct err *e) {
    const char *dockerfile = launch->spec->dockerfile;

    int r = engine_inspect_image(engine, recipe->image, launch->cancel, NULL, e);
    if (r != -ENOENT) {
        return r;
    }
    notify(launch->notifier, NOTICE_INFO, "building %s", dockerfile);
    recipe_drop(recipe);
    SCOPED(fd) int tar_fd = open_spool(e);
    if (tar_fd < 0 || recipe_read(launch->spec, tar_fd, launch->cancel, recipe, e) < 0 ||
        send_build(engine, launch, recipe, tar_fd, e) < 0) {
        return e->code;
    }
    r = engine_inspect_image(engine, recipe->image, launch->cancel, NULL, e);
    return r == -ENOENT ? err_set(e, -EREMOTEIO, "the engine ended the build with no image") : r;
}

int build_on_engine(struct engine *engine, const struct launch *launch, char **out, struct err *e) {
    SCOPED(recipe) struct recipe recipe = {0};

    if (recipe_read(launch->spec, -1, launch->cancel, &recipe, e) < 0 ||
        provide(engine, launch, &recipe, e) < 0) {
        return err_wrap(e, "cannot build %s", launch->spec->dockerfile);
    }
    built_note_use(recipe.image);
    *out = mem_take(&recipe.image);
    return 0;
}

static int download(struct engine *engine, const struct launch *launch, const char *image, int fd,
                    struct err *e) {
    SCOPED(mem) char *path = xasprintf("/images/%s/get", image);
    SCOPED(reply) struct reply reply = REPLY_INIT;
    struct engine_request request = {"GET", path, .patience_ms = EXPORT_PATIENCE_MS,
                                     .cancel = launch->cancel};
    struct span piece;

    int r = engine_send(engine, &request, &reply, e);
    while (r >= 0 && (r = reply_read(&reply, &piece, e)) > 0) {
        if ((r = fd_write_all(fd, piece)) < 0) {
            return err_set(e, r, "save the image: %s", strerror(-r));
        }
    }
    return r;
}

static int build_and_import(const struct launch *launch, struct recipe *recipe, struct err *e) {
    SCOPED(engine) struct engine engine = ENGINE_INIT;

    if (engine_open_usual(&engine, launch->cancel, e) < 0) {
        return cancel_is_cause(e->code)
                   ? e->code
                   : err_set(e, -ENOTCONN,
                             "a build needs a Docker engine, and none answers: %s. Start one, or "
                             "build elsewhere and use `hutch image import`",
                             e->msg);
    }
    SCOPED(fd) int fd = open_spool(e);
    if (fd < 0 || provide(&engine, launch, recipe, e) < 0 ||
        download(&engine, launch, recipe->image, fd, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *path = xasprintf("/proc/self/fd/%d", fd);
    return image_import(path, recipe->image, launch->notifier, launch->cancel, e);
}

int build_for_store(const struct launch *launch, char **out, struct err *e) {
    SCOPED(recipe) struct recipe recipe = {0};
    SCOPED(image) struct image image = IMAGE_INIT;

    int r = recipe_read(launch->spec, -1, launch->cancel, &recipe, e);
    if (r == 0 && (r = image_open(recipe.image, &image, e)) == -ENOENT) {
        r = build_and_import(launch, &recipe, e);
    }
    if (r < 0) {
        return err_wrap(e, "cannot build %s", launch->spec->dockerfile);
    }
    built_note_use(recipe.image);
    *out = mem_take(&recipe.image);
    return 0;
}
