/*
 * The note has these members:
 *   version, id, image, engine
 *   layout   what the container was made with; absent unless there is one that holds the files
 *   saved    true once there is an image of an earlier container
 *   volumes  the names of that one's volumes, by where they are mounted
 */
#include "runtime/docker/kept.h"

#include "base/text.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "runtime/docker/container.h"
#include "runtime/docker/sweep.h"

#define NOTE_NAME "docker.json"
#define NOTE_VERSION 1
#define NOTE_MAX MIB

/* In the engine's modes, which are Go's, the type is above the permissions and the set-id bits. */
#define MODE_TYPE_SHIFT 24

#define SAVED_REPOSITORY "hutch-workspace"
#define SAVE_PATIENCE_MS (60 * 60 * 1000)

void kept_drop(struct kept *kept) {
    json_decref(kept->note);
}

static char *note_path(const struct kept *kept) {
    return xasprintf("%s/" NOTE_NAME, kept->folder);
}

int kept_load(struct kept *kept, const char *folder, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(NOTE_MAX);

    kept->folder = folder;
    SCOPED(mem) char *path = note_path(kept);
    int r = file_read(AT_FDCWD, path, &text, e);
    if (r < 0) {
        return r == -ENOENT ? 0 : r;
    }
    if (json_parse(buf_span(&text), &kept->note, e) < 0) {
        return err_wrap(e, "%s", path);
    }
    if (json_get_count(kept->note, "version") > NOTE_VERSION) {
        return err_set(e, -EPROTONOSUPPORT, "a later hutch wrote %s. Update hutch", path);
    }
    return *json_get_text(kept->note, "id") ? 0 : err_set(e, -EBADMSG, "%s is damaged", path);
}

static int store(const struct kept *kept, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(NOTE_MAX);
    SCOPED(mem) char *path = note_path(kept);

    return json_write(&text, kept->note) ? file_replace(path, buf_span(&text), e)
                                         : err_set(e, -E2BIG, "%s would be too large", path);
}

const char *kept_id(const struct kept *kept) {
    return kept->note ? json_get_text(kept->note, "id") : NULL;
}

struct docker_endpoint kept_endpoint(const struct kept *kept) {
    struct docker_endpoint noted = docker_endpoint_from_json(json_object_get(kept->note, "engine"));

    return docker_endpoint_copy(&noted);
}

const char *kept_image(const struct kept *kept) {
    return json_get_text(kept->note, "image");
}

int kept_begin(struct kept *kept, const char *id, const char *image,
               const struct docker_endpoint *endpoint, struct err *e) {
    kept->note =
        json_pack("{s:i, s:s, s:o, s:o, s:{}}", "version", NOTE_VERSION, "id", id, "image",
                  json_text_of(image), "engine", docker_endpoint_to_json(endpoint), "volumes");
    return store(kept, e);
}

void kept_abandon(struct kept *kept) {
    SCOPED(mem) char *path = note_path(kept);

    unlink(path);
}

static int call(const struct kept *kept, struct engine *engine, const char *method,
                const char *rest, json_t **out, struct err *e) {
    SCOPED(mem) char *path = container_path(kept_id(kept), rest);

    return engine_call(engine, &(struct engine_request){method, path}, out, e);
}

static bool is_running(const json_t *container) {
    return json_is_true(json_object_get(json_object_get(container, "State"), "Running"));
}

/* A kill is refused if the container has just stopped by itself, and the wait then says so. */
int kept_halt(const struct kept *kept, struct engine *engine, struct err *e) {
    call(kept, engine, "POST", "/kill", NULL, e);
    return call(kept, engine, "POST", "/wait", NULL, e);
}

static void note_volumes(struct kept *kept, const json_t *container) {
    const json_t *mounts = json_object_get(container, "Mounts");

    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (span_is(json_get_span(mount, "Type"), "volume")) {
            json_object_set_new(json_object_get(kept->note, "volumes"),
                                json_get_text(mount, "Destination"),
                                json_text(json_get_span(mount, "Name")));
        }
    }
}

static int save(struct kept *kept, struct engine *engine, const json_t *container,
                const struct launch *launch, struct err *e) {
    const char *id = kept_id(kept);
    SCOPED(json) json_t *no_changes = json_object();
    SCOPED(mem)
    char *path = xasprintf(
        "/commit?container=" CONTAINER_PREFIX "%s&repo=" SAVED_REPOSITORY "&tag=%s", id, id);

    notify(launch->notifier, NOTICE_INFO,
           "the workspace needs other mounts than it had; moving its files to a new container");
    if (engine_call(engine,
                    &(struct engine_request){"POST", path, no_changes,
                                             .patience_ms = SAVE_PATIENCE_MS,
                                             .cancel = launch->cancel},
                    NULL, e) < 0) {
        return cancel_is_cause(e->code) ? e->code
                                        : err_wrap(e, "cannot save the workspace's files");
    }
    note_volumes(kept, container);
    json_object_set_new(kept->note, "saved", json_true());
    json_object_del(kept->note, "layout");
    return store(kept, e);
}

static int refuse_missing(const struct kept *kept, const struct engine *engine, struct err *e) {
    return err_set(e, -ENODATA,
                   "the workspace's container, " CONTAINER_PREFIX "%s, is gone from the engine at "
                   "%s, and its files with it; `docker system prune` does that. Start afresh with "
                   "`hutch sandbox stop NAME --rm`",
                   kept_id(kept), engine->endpoint.address);
}

int kept_reopen(struct kept *kept, struct engine *engine, const struct launch *launch,
                struct err *e) {
    SCOPED(json) json_t *container = NULL;
    SCOPED(json) json_t *layout = container_layout(launch->spec);
    const json_t *noted = json_object_get(kept->note, "layout");

    int r = call(kept, engine, "GET", "/json", &container, e);
    if (r == -ENOENT) {
        return !noted && json_object_get(kept->note, "saved") ? 0 : refuse_missing(kept, engine, e);
    }
    /* Its last keeper may have been killed a moment ago. */
    if (r < 0 || (is_running(container) && kept_halt(kept, engine, e) < 0)) {
        return err_wrap(e, "cannot reach the workspace's container");
    }
    if (json_equal(noted, layout)) {
        return 1;
    }
    if (noted && save(kept, engine, container, launch, e) < 0) {
        return e->code;
    }
    return call(kept, engine, "DELETE", "?force=1", NULL, e) < 0
               ? err_wrap(e, "cannot replace the workspace's container")
               : 0;
}

/* NULL if there is nothing there, or the engine does not say. */
static json_t *stat_path(const struct kept *kept, struct engine *engine, const char *path) {
    SCOPED(reply) struct reply reply = REPLY_INIT;
    SCOPED(buf) struct buf query = BUF_INIT(NOTE_MAX);

    buf_add_text(&query, "/archive?path=");
    text_add_url_encoded(&query, path);
    SCOPED(mem) char *whole = container_path(kept_id(kept), buf_text(&query));
    if (engine_send(engine, &(struct engine_request){"HEAD", whole}, &reply, &(struct err){0}) <
        0) {
        return NULL;
    }
    engine_reclaim(engine, &reply);
    return json_incref(reply.path_stat);
}

/* A link's target comes resolved to its end. */
static bool is_special(const struct kept *kept, struct engine *engine, const char *path) {
    SCOPED(json) json_t *named = stat_path(kept, engine, path);
    const char *target = json_get_text(named, "linkTarget");
    SCOPED(json) json_t *real = *target ? stat_path(kept, engine, target) : json_incref(named);

    return json_get_count(real, "mode") >> MODE_TYPE_SHIFT != 0;
}

int kept_check_accounts(const struct kept *kept, struct engine *engine, struct err *e) {
    static const char *const paths[] = {"/etc/passwd", "/etc/group"};

    for (size_t i = 0; i < COUNT(paths); i++) {
        if (is_special(kept, engine, paths[i])) {
            return err_set(e, -EINVAL,
                           "the workspace's %s is no regular file, and could hang the engine. Put "
                           "one there with `docker cp FILE " CONTAINER_PREFIX
                           "%s:%s`, or remove the workspace",
                           paths[i], kept_id(kept), paths[i]);
        }
    }
    return 0;
}

static json_t *find_mount(json_t *mounts, const char *target) {
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        if (span_is(json_get_span(json_array_get(mounts, i), "Target"), target)) {
            return json_array_get(mounts, i);
        }
    }
    json_t *added = json_pack("{s:s, s:s}", "Type", "volume", "Target", target);
    json_array_append_new(mounts, added);
    return added;
}

void kept_restore(const struct kept *kept, json_t *config) {
    json_t *mounts = json_object_get(json_object_get(config, "HostConfig"), "Mounts");
    json_t *volumes = json_object_get(kept->note, "volumes");

    if (!json_object_get(kept->note, "saved")) {
        return;
    }
    json_object_set_new(config, "Image", json_sprintf(SAVED_REPOSITORY ":%s", kept_id(kept)));
    for (void *each = json_object_iter(volumes); each;
         each = json_object_iter_next(volumes, each)) {
        json_t *mount = find_mount(mounts, json_object_iter_key(each));
        if (span_is(json_get_span(mount, "Type"), "volume")) {
            json_object_set(mount, "Source", json_object_iter_value(each));
        }
    }
}

int kept_settle(struct kept *kept, const struct spec *spec, struct err *e) {
    if (json_object_get(kept->note, "layout")) {
        return 0;
    }
    json_object_set_new(kept->note, "layout", container_layout(spec));
    return store(kept, e);
}

static int delete_named(struct engine *engine, const char *collection, const char *name,
                        struct err *e) {
    SCOPED(buf) struct buf path = BUF_INIT(NOTE_MAX);

    buf_add_text(&path, collection);
    text_add_url_encoded(&path, name);
    int r = engine_call(engine, &(struct engine_request){"DELETE", buf_text(&path)}, NULL, e);
    return r == -ENOENT ? 0 : r;
}

static int delete_all(const struct kept *kept, struct engine *engine, struct err *e) {
    json_t *volumes = json_object_get(kept->note, "volumes");
    int r = sweep_container(engine, kept_id(kept));

    if (r < 0 && r != -ENOENT) {
        return err_set(e, r, "the engine does not remove the container " CONTAINER_PREFIX "%s",
                       kept_id(kept));
    }
    for (void *each = json_object_iter(volumes); each;
         each = json_object_iter_next(volumes, each)) {
        const char *name = json_string_value(json_object_iter_value(each));
        if (name && *name && delete_named(engine, "/volumes/", name, e) < 0) {
            return e->code;
        }
    }
    /* A commit that was cancelled may have gone through, so this does not go by the note. */
    return delete_named(engine, "/images/" SAVED_REPOSITORY ":", kept_id(kept), e);
}

int kept_discard(const char *folder, struct err *e) {
    SCOPED(kept) struct kept kept = {0};
    SCOPED(engine) struct engine engine = ENGINE_INIT;

    int r = kept_load(&kept, folder, e);
    if (r < 0 || !kept_id(&kept)) {
        return r;
    }
    SCOPED(docker_endpoint) struct docker_endpoint endpoint = kept_endpoint(&kept);
    if (engine_open(&engine, &endpoint, NULL, e) < 0) {
        return err_wrap(e, "its container is with the engine at %s, which does not answer",
                        endpoint.address);
    }
    if (delete_all(&kept, &engine, e) < 0) {
        return e->code;
    }
    kept_abandon(&kept);
    return 0;
}
