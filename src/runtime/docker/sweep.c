#include "runtime/docker/sweep.h"

#include "core/mem.h"
#include "runtime/docker/container.h"

#define REMOVE_PATIENCE_MS 30000
#define RETRY_MS 20

/* A container that was in flight is waited for at first, and then looked for at each start. */
#define ARRIVAL_WAIT_MS 2000
#define ARRIVAL_WATCH_MS (5 * 60 * 1000)

/* An engine that was slow to fail is left in peace, and then given more time. */
#define FIRST_PATIENCE_MS 2000
#define LATER_PATIENCE_MS 10000
#define SLOW_MS 1000
#define REST_MS (10 * 60 * 1000)
#define GIVE_UP_MS (7 * 24 * 60 * 60 * 1000)

/* Times are the calendar's, since a note may outlast a boot. Texts are borrowed. */
struct note {
    const char *id;
    struct docker_endpoint endpoint;
    bool in_flight;
    int64_t written_ms;
    int64_t failed_ms; /* when the engine was last slow to fail; 0 for never */
};

/* A calendar that was set back must not make a wait endless. */
static bool is_within(int64_t then_ms, int64_t span_ms) {
    return llabs(clock_wall_ms() - then_ms) < span_ms;
}

static int write_note(const struct claim *claim, const struct note *note, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(32 * KIB);
    SCOPED(json) json_t *object = docker_endpoint_to_json(&note->endpoint);

    json_object_set_new(object, "id", json_string(note->id));
    json_object_set_new(object, "in_flight", json_boolean(note->in_flight));
    json_object_set_new(object, "written_ms", json_integer(note->written_ms));
    json_object_set_new(object, "failed_ms", json_integer(note->failed_ms));
    if (!json_write(&text, object)) {
        return err_set(e, -ENAMETOOLONG, "the engine's address is too long");
    }
    return claim_note(claim, runtime_docker.name, buf_text(&text), e);
}

static struct note read_note(const json_t *object) {
    return (struct note){
        json_get_text(object, "id"),
        docker_endpoint_from_json(object),
        json_is_true(json_object_get(object, "in_flight")),
        (int64_t)json_get_count(object, "written_ms"),
        (int64_t)json_get_count(object, "failed_ms"),
    };
}

static bool leave_note(const struct note *note) {
    struct claim claim = CLAIM_INIT;
    struct err ignored;

    bool left = claim_take(&claim, &ignored) == 0 && write_note(&claim, note, &ignored) == 0;
    claim_release(&claim, !left);
    return left;
}

int sweep_note(const struct claim *claim, const struct docker_endpoint *endpoint, bool in_flight,
               struct err *e) {
    return write_note(claim, &(struct note){claim->id, *endpoint, in_flight, clock_wall_ms()}, e);
}

void sweep_later(const char *id, const struct docker_endpoint *endpoint, bool in_flight) {
    leave_note(&(struct note){id, *endpoint, in_flight, clock_wall_ms()});
}

/* The engine says "conflict" while it is removing the container by itself. */
int sweep_container(struct engine *engine, const char *id) {
    SCOPED(mem) char *path = container_path(id, "?force=1&v=1");
    struct engine_request request = {"DELETE", path, .patience_ms = REMOVE_PATIENCE_MS};
    int64_t deadline_ms = clock_deadline_ms(REMOVE_PATIENCE_MS);
    bool was_there = false;
    struct err e;
    int r;

    while ((r = engine_call(engine, &request, NULL, &e)) == -EBUSY &&
           clock_now_ms() < deadline_ms) {
        was_there = true;
        cancel_sleep(NULL, RETRY_MS, &e);
    }
    return r == -ENOENT && was_there ? 0 : r;
}

/* Fails with -EAGAIN while the container may yet appear. */
static int remove_noted(const struct note *note) {
    SCOPED(engine) struct engine engine = ENGINE_INIT;
    int64_t patience_ms = note->failed_ms ? LATER_PATIENCE_MS : FIRST_PATIENCE_MS;
    struct err e;
    int r;

    if (engine_open(&engine, &note->endpoint, &(struct cancel){-1, clock_deadline_ms(patience_ms)},
                    &e) < 0) {
        return -EHOSTUNREACH;
    }
    while ((r = sweep_container(&engine, note->id)) == -ENOENT && note->in_flight &&
           is_within(note->written_ms, ARRIVAL_WAIT_MS)) {
        cancel_sleep(NULL, RETRY_MS, &e);
    }
    if (r != -ENOENT) {
        return r;
    }
    return note->in_flight && is_within(note->written_ms, ARRIVAL_WATCH_MS) ? -EAGAIN : 0;
}

bool sweep_noted(const char *claim_id, const char *text) {
    /* Many notes may name one silent engine, and a sweep should wait for it once. */
    static char silent[256];
    SCOPED(json) json_t *object = NULL;

    (void)claim_id;
    if (json_parse(span_of(text), &object, &(struct err){0}) < 0) {
        return true;
    }
    struct note note = read_note(object);
    if (is_within(note.failed_ms, REST_MS)) {
        return false;
    }
    if (strcmp(note.endpoint.address, silent) != 0) {
        int64_t began_ms = clock_now_ms();
        int r = remove_noted(&note);
        if (r == 0 || !is_within(note.written_ms, GIVE_UP_MS)) {
            return true;
        }
        if (r == -EAGAIN || clock_now_ms() - began_ms < SLOW_MS) {
            return false;
        }
        snprintf(silent, sizeof silent, "%s", note.endpoint.address);
    }
    note.failed_ms = clock_wall_ms();
    return leave_note(&note);
}
