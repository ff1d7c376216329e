/*
 * The Docker runtime: one container for each sandbox. The stream is its attached stdio, unless
 * there can be a bypass: see bypass.h.
 *
 * The order is create, put the guest, attach, wait, start. Attaching first means that the guest
 * sees the end of its input whenever we die; it exits, and the engine removes the container.
 * Waiting first means that we learn its exit status even so.
 *
 * A workspace's container only stops, and is started again in the same order: see kept.h.
 */
#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "image/platform.h"
#include "runtime/docker/build.h"
#include "runtime/docker/bypass.h"
#include "runtime/docker/container.h"
#include "runtime/docker/demands.h"
#include "runtime/docker/demux.h"
#include "runtime/docker/engine.h"
#include "runtime/docker/kept.h"
#include "runtime/docker/pull.h"
#include "runtime/docker/sweep.h"
#include "runtime/runtime.h"

#define EXIT_PATIENCE_MS 3000
#define LAST_WORDS_PATIENCE_MS 500

struct docker {
    struct instance instance;
    struct engine engine;
    const char *id;
    enum {
        ABSENT,    /* or stopped, if it is to stay */
        REQUESTED, /* with no answer, so it may yet appear */
        CREATED,
        STARTED,
    } state;
    struct kept kept;
    char *built;                  /* the name of the image, if it is from a Dockerfile */
    bool stays;                   /* it has a workspace's files, and must never be removed */
    bool handed_over;             /* to the keeper, whose claim then stays if need be */
    struct connection attachment; /* without a bypass, its socket becomes the instance's stream */
    int bypass;                   /* a listener, while it is on offer */
    struct reply removal;         /* its body comes once the container is ABSENT */
    int status;
    struct demux demux;
    struct buf last_words;
};

/* A workspace stays with its engine, wherever the user's other commands go by now. */
static int connect_kept_engine(struct docker *docker, const struct cancel *cancel, struct err *e) {
    SCOPED(docker_endpoint) struct docker_endpoint endpoint = kept_endpoint(&docker->kept);

    int r = engine_open(&docker->engine, &endpoint, cancel, e);
    return r == 0 || cancel_is_cause(r)
               ? r
               : err_set(e, RUNTIME_UNAVAILABLE,
                         "cannot reach the Docker engine at %s, which has the workspace's files: "
                         "%s. Start it, or name another workspace",
                         endpoint.address, e->msg);
}

static int connect_engine(struct docker *docker, const struct cancel *cancel, struct err *e) {
    SCOPED(docker_endpoint) struct docker_endpoint endpoint = {0};

    if (docker->stays) {
        return connect_kept_engine(docker, cancel, e);
    }
    if (docker_endpoint_find(&endpoint, e) < 0) {
        return e->code = RUNTIME_UNAVAILABLE;
    }
    int r = engine_open(&docker->engine, &endpoint, cancel, e);
    if (r == 0 || cancel_is_cause(r)) {
        return r;
    }
    struct span address = span_of(endpoint.address);
    bool is_local = span_starts(address, "unix://");
    if (r == -EACCES && is_local) {
        return err_set(e, RUNTIME_UNAVAILABLE,
                       "the Docker engine refuses you: %s. Join the docker group and log in again, "
                       "or use --sandbox native",
                       e->msg);
    }
    const char *advice = "Start one, point DOCKER_HOST at one";
    if (span_starts(address, "ssh://")) {
        advice = "See that ssh gets there without asking anything and finds docker";
    } else if (!is_local && r != -ECONNREFUSED && r != -EHOSTUNREACH && r != -ETIMEDOUT) {
        advice = "Check the address, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH, or the context";
    }
    bool names_place = is_local && r == -ECONNREFUSED;
    return err_set(e, RUNTIME_UNAVAILABLE,
                   "cannot reach a Docker engine: %s%s%s. %s, or use --sandbox native",
                   names_place ? "" : endpoint.address, names_place ? "" : ": ", e->msg, advice);
}

/* This is never cancelled: the engine would make the container all the same, just after we had
 * looked for it. */
static int create(struct docker *docker, const struct launch *launch, json_t **answer,
                  struct err *e) {
    const struct docker_endpoint *endpoint = &docker->engine.endpoint;
    SCOPED(json)
    json_t *config = container_config(launch->spec, docker->instance.image, launch->claim);
    SCOPED(mem)
    char *path = xasprintf("/containers/create?name=" CONTAINER_PREFIX "%s", docker->id);
    struct engine_request request = {"POST", path, config};

    if (docker->stays) {
        kept_restore(&docker->kept, config);
        return engine_call(&docker->engine, &request, answer, e);
    }
    if (docker->bypass >= 0) {
        container_offer_bypass(config, launch->claim);
    }
    if (sweep_note(launch->claim, endpoint, true, e) < 0) {
        return e->code;
    }
    int r = engine_call(&docker->engine, &request, answer, e);
    docker->state = r == 0 ? CREATED : r == -ENOENT || r == -EREMOTEIO ? ABSENT : REQUESTED;
    if (docker->state != REQUESTED) {
        sweep_note(launch->claim, endpoint, false, &(struct err){0});
    }
    return r;
}

/* The engine would start it, and so would the guest, but then every command would fail. If the
 * engine will not say, that is how the user finds out. */
static int check_platform(struct docker *docker, const struct launch *launch, struct err *e) {
    const char *name = docker->instance.image;
    SCOPED(json) json_t *image = NULL;

    if (docker->stays ||
        engine_inspect_image(&docker->engine, name, launch->cancel, &image, e) < 0) {
        return 0;
    }
    SCOPED(json)
    json_t *platform = json_pack("{s:O*, s:O*}", "os", json_object_get(image, "Os"), "architecture",
                                 json_object_get(image, "Architecture"));
    return platform_check(platform, e) == 0
               ? 0
               : err_set(e, -EINVAL,
                         "cannot use the image %s: %s. Pull or build it with --platform " PLATFORM
                         ", on an engine of that kind, or choose another with --image",
                         name, e->msg);
}

static int create_or_pull(struct docker *docker, const struct launch *launch, struct err *e) {
    SCOPED(json) json_t *answer = NULL;
    const char *image = docker->instance.image;

    int r = create(docker, launch, &answer, e);
    if (r == -ENOENT && launch->forbids_pull) {
        return err_set(e, RUNTIME_UNAVAILABLE, "hutch has the image %s, and Docker does not",
                       image);
    }
    if (r == -ENOENT && !docker->stays && !docker->built) {
        r = pull_on_engine(&docker->engine, image, launch->notifier, launch->cancel, e);
        if (r < 0) {
            return cancel_is_cause(r)
                       ? r
                       : err_set(e, RUNTIME_UNAVAILABLE,
                                 "cannot pull the image %s: %s. Check its name and "
                                 "your `docker login`, or choose another with --image",
                                 image, e->msg);
        }
        r = create(docker, launch, &answer, e);
    }
    if (r < 0) {
        return err_wrap(e, "cannot create a container of %s", image);
    }
    if (check_platform(docker, launch, e) < 0) {
        return e->code;
    }
    return demands_check_container(&docker->engine, launch, docker->id, answer, e);
}

static int ask(struct docker *docker, struct engine_request request, struct reply *out,
               struct err *e) {
    SCOPED(mem) char *path = container_path(docker->id, request.path);

    request.path = path;
    return out ? engine_send(&docker->engine, &request, out, e)
               : engine_call(&docker->engine, &request, NULL, e);
}

static int put_guest(struct docker *docker, struct err *e) {
    SCOPED(buf) struct buf archive = BUF_INIT(8 * MIB);

    container_guest_archive(&archive);
    return ask(docker, (struct engine_request){"PUT", "/archive?path=/", .tar = buf_span(&archive)},
               NULL, e);
}

/* Nothing can follow the response's head, since the container has not started. */
static int attach(struct docker *docker, struct err *e) {
    SCOPED(reply) struct reply reply = REPLY_INIT;
    struct engine_request request = {"POST", "/attach?stream=1&stdin=1&stdout=1&stderr=1",
                                     .fields = "Connection: Upgrade\r\nUpgrade: tcp\r\n"};

    if (ask(docker, request, &reply, e) < 0) {
        return e->code;
    }
    docker->attachment = connection_take(&reply.connection);
    return 0;
}

static void unwrap(struct instance *instance, struct span in, struct buf *out) {
    struct docker *docker = (struct docker *)instance;
    demux_feed(&docker->demux, in, out, &docker->last_words);
}

/* One read. False at the end, and at any output but last words: that byte declines the bypass. */
static bool hear_last_words(struct docker *docker) {
    SCOPED(buf) struct buf in = BUF_INIT(4 * KIB);
    SCOPED(buf) struct buf out = BUF_INIT(4 * KIB);

    if (fd_read(docker->attachment.fd, &in, in.max) <= 0) {
        return false;
    }
    unwrap(&docker->instance, buf_span(&in), &out);
    return out.len == 0;
}

/* The listener closes here, before any command can run. A guest that dies first is met on the
 * attached stream. */
static int choose_stream(struct docker *docker, const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int listener = fd_take(&docker->bypass);
    int r = -EAGAIN;

    while (listener >= 0 &&
           (r = bypass_accept(listener, docker->attachment.fd, cancel, e)) == -EAGAIN &&
           hear_last_words(docker)) {
    }
    if (r != -EAGAIN) {
        docker->instance.stream = MAX(r, -1);
        return MIN(r, 0);
    }
    docker->instance.stream = fd_take(&docker->attachment.fd);
    docker->instance.unwrap = unwrap;
    return 0;
}

static int run_container(struct docker *docker, const struct launch *launch, struct err *e) {
    const char *wait =
        docker->kept.folder ? "/wait?condition=next-exit" : "/wait?condition=removed";
    int is_there = docker->stays ? kept_reopen(&docker->kept, &docker->engine, launch, e) : 0;

    if (is_there < 0 || (!is_there && create_or_pull(docker, launch, e) < 0) ||
        (docker->stays && kept_check_accounts(&docker->kept, &docker->engine, e) < 0)) {
        return e->code;
    }
    notify(launch->notifier, NOTICE_DETAIL, "container " CONTAINER_PREFIX "%s on %s, API %s",
           docker->id, docker->engine.endpoint.address, docker->engine.prefix + 1);
    /* To give up once attached would close a kept container's input, for its next start too. */
    if (put_guest(docker, e) < 0 || cancel_check(launch->cancel, e) < 0 || attach(docker, e) < 0 ||
        ask(docker, (struct engine_request){"POST", wait}, &docker->removal, e) < 0 ||
        ask(docker, (struct engine_request){"POST", "/start"}, NULL, e) < 0) {
        return err_wrap(e, "cannot start a container of %s", docker->instance.image);
    }
    docker->state = STARTED;
    return choose_stream(docker, launch->cancel, e);
}

static void await_removal(struct docker *docker) {
    SCOPED(json) json_t *result = NULL;
    struct err ignored;

    if (docker->state != STARTED) {
        return;
    }
    docker->state = CREATED;
    docker->removal.patience_ms = EXIT_PATIENCE_MS;
    if (reply_read_json(&docker->removal, &result, &ignored) == 0) {
        docker->status = (int)MIN(json_get_count(result, "StatusCode"), 255);
        bool has_only_stopped = docker->kept.folder && !docker->stays;
        if (!has_only_stopped && !*json_get_text(json_object_get(result, "Error"), "Message")) {
            docker->state = ABSENT;
        }
    }
}

static bool remove_container(struct docker *docker) {
    fd_drop(&docker->instance.stream);
    fd_drop(&docker->attachment.fd);
    await_removal(docker);
    connection_drop(&docker->attachment);
    reply_drop(&docker->removal);
    docker->removal = REPLY_INIT;
    if (docker->state != ABSENT && docker->stays) {
        kept_halt(&docker->kept, &docker->engine, &(struct err){0});
        docker->state = ABSENT; /* if not, the next start sees to it */
    } else if (docker->state != ABSENT) {
        int r = sweep_container(&docker->engine, docker->id);
        if (r == 0 || (r == -ENOENT && docker->state != REQUESTED)) {
            docker->state = ABSENT;
        }
    }
    return docker->state == ABSENT;
}

/* An engine that was given no cgroups to manage may find that out only when it tries. */
static int run_with_limits_it_can_keep(struct docker *docker, const struct launch *launch,
                                       struct err *e) {
    struct spec relaxed = *launch->spec;
    struct launch again = *launch;

    int r = run_container(docker, launch, e);
    if (r != -EREMOTEIO || !demands_relax(&relaxed, e) || !remove_container(docker)) {
        return r;
    }
    notify(launch->notifier, NOTICE_DETAIL, "going on without the default limits: %s", e->msg);
    again.spec = &relaxed;
    return run_container(docker, &again, e);
}

/* An engine behind a local socket may yet be in a container, or be allowed no mounts. */
static int run_with_bypass_if_it_can(struct docker *docker, const struct launch *launch,
                                     struct err *e) {
    if (span_starts(span_of(docker->engine.endpoint.address), "unix://")) {
        docker->bypass = bypass_offer(launch->claim->bypass_path);
    }
    int r = run_with_limits_it_can_keep(docker, launch, e);
    if (r != -EREMOTEIO || docker->bypass < 0 || !remove_container(docker)) {
        return r;
    }
    notify(launch->notifier, NOTICE_DETAIL, "trying again without a bypass: %s", e->msg);
    fd_drop(&docker->bypass);
    return run_with_limits_it_can_keep(docker, launch, e);
}

static int find_kept(struct docker *docker, const char *folder, struct err *e) {
    if (*folder && kept_load(&docker->kept, folder, e) < 0) {
        return e->code;
    }
    docker->stays = kept_id(&docker->kept) != NULL;
    docker->id = docker->stays ? kept_id(&docker->kept) : docker->id;
    return 0;
}

/* A workspace stays on what was built for it. */
static int build_if_asked(struct docker *docker, const struct launch *launch, struct err *e) {
    if (!*launch->spec->dockerfile) {
        return 0;
    }
    if (docker->stays) {
        docker->built = xstrdup(kept_image(&docker->kept));
    } else if (build_on_engine(&docker->engine, launch, &docker->built, e) < 0) {
        return e->code;
    }
    docker->instance.image = docker->built;
    return 0;
}

/* Until it has started, a workspace's first container is like any other, and the sweep's to take.
 */
static int run_and_keep(struct docker *docker, const struct launch *launch, struct err *e) {
    if (!docker->stays && kept_begin(&docker->kept, docker->id, docker->instance.image,
                                     &docker->engine.endpoint, e) < 0) {
        return e->code;
    }
    if (run_with_limits_it_can_keep(docker, launch, e) < 0 ||
        kept_settle(&docker->kept, launch->spec, e) < 0 || claim_forget(launch->claim, e) < 0) {
        return e->code;
    }
    docker->stays = docker->instance.mounts_follow_links = true;
    return 0;
}

static int docker_start(const struct launch *launch, struct instance **out, struct err *e) {
    const struct spec *spec = launch->spec;
    struct docker *docker = xcalloc(1, sizeof *docker);

    *docker =
        (struct docker){{&runtime_docker, *spec->image ? spec->image : RUNTIME_DEFAULT_IMAGE, -1},
                        .engine = ENGINE_INIT,
                        .id = launch->claim->id,
                        .attachment = CONNECTION_INIT,
                        .bypass = -1,
                        .removal = REPLY_INIT,
                        .status = -1,
                        .last_words = BUF_INIT(sizeof e->msg)};
    *out = &docker->instance;
    if (!utf8_valid(span_of(spec->project))) {
        return err_set(e, RUNTIME_UNAVAILABLE,
                       "Docker cannot mount %s, whose name is not UTF-8. Use --sandbox native",
                       spec->project);
    }
    if (find_kept(docker, spec->kept, e) < 0 || connect_engine(docker, launch->cancel, e) < 0 ||
        demands_check_engine(&docker->engine, launch, e) < 0 ||
        build_if_asked(docker, launch, e) < 0) {
        return e->code;
    }
    if ((*spec->kept ? run_and_keep : run_with_bypass_if_it_can)(docker, launch, e) < 0) {
        return demands_explain(spec, e);
    }
    connection_drop(&docker->engine.idle); /* it would idle for as long as the sandbox lives */
    docker->handed_over = true;
    return 0;
}

static void docker_explain(struct instance *instance, struct err *e) {
    struct docker *docker = (struct docker *)instance;

    await_removal(docker);
    struct pollfd attached = {docker->attachment.fd, POLLIN, 0};
    int64_t deadline_ms = clock_deadline_ms(LAST_WORDS_PATIENCE_MS);
    while (attached.fd >= 0 && buf_room(&docker->last_words) > 0 &&
           cancel_poll(NULL, &attached, 1, deadline_ms, e) > 0 && hear_last_words(docker)) {
    }
    runtime_describe_exit(docker->status, buf_span(&docker->last_words), e);
}

static bool docker_destroy(struct instance *instance) {
    struct docker *docker = (struct docker *)instance;

    bool gone = remove_container(docker);
    /* After a start that failed, the keeper's claim is given up or goes to the next runtime. */
    if (!gone && !docker->handed_over) {
        sweep_later(docker->id, &docker->engine.endpoint, docker->state == REQUESTED);
    }
    if (kept_id(&docker->kept) && !docker->stays) {
        kept_abandon(&docker->kept);
    }
    fd_drop(&docker->bypass);
    kept_drop(&docker->kept);
    free(docker->built);
    buf_drop(&docker->last_words);
    engine_drop(&docker->engine);
    free(docker);
    return gone;
}

static int docker_inspect(const char *image, const struct cancel *cancel, json_t **out,
                          struct err *e) {
    SCOPED(engine) struct engine engine = ENGINE_INIT;
    SCOPED(json) json_t *answer = NULL;

    if (engine_open_usual(&engine, cancel, e) < 0 ||
        engine_inspect_image(&engine, image, cancel, &answer, e) < 0) {
        return err_wrap(e, "inspect the image %s", image);
    }
    *out = json_incref(json_object_get(answer, "Config"));
    return 0;
}

const struct runtime runtime_docker = {
    .name = "docker",
    .start = docker_start,
    .explain = docker_explain,
    .destroy = docker_destroy,
    .sweep = sweep_noted,
    .discard = kept_discard,
    .inspect = docker_inspect,
};
