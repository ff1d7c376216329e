#include "runtime/docker/pull.h"

#include "base/text.h"
#include "core/mem.h"
#include "image/registry/login.h"
#include "runtime/docker/events.h"

#define PULL_PATIENCE_MS 600000
#define LAYERS_MAX 256

struct layer {
    char id[24];
    uint64_t size, downloaded, extracted;
};

struct progress {
    struct layer layers[LAYERS_MAX];
    size_t count;
    const char *label;
    const struct notifier *notifier;
};

static struct layer *find_layer(struct progress *progress, const char *id) {
    for (size_t i = 0; i < progress->count; i++) {
        if (strncmp(progress->layers[i].id, id, sizeof progress->layers[i].id - 1) == 0) {
            return &progress->layers[i];
        }
    }
    if (progress->count == LAYERS_MAX) {
        return NULL;
    }
    struct layer *layer = &progress->layers[progress->count++];
    snprintf(layer->id, sizeof layer->id, "%s", id);
    return layer;
}

static void update(struct progress *progress, const json_t *event) {
    const json_t *detail = json_object_get(event, "progressDetail");
    struct span status = json_get_span(event, "status");
    struct layer *layer = find_layer(progress, json_get_text(event, "id"));

    if (!layer) {
        return;
    }
    layer->size = MAX(layer->size, json_get_count(detail, "total"));
    uint64_t current = MIN(json_get_count(detail, "current"), layer->size);
    if (span_is(status, "Downloading")) {
        layer->downloaded = current;
    } else if (span_is(status, "Extracting") || span_is(status, "Download complete")) {
        layer->downloaded = layer->size;
        layer->extracted = current;
    } else if (span_is(status, "Pull complete")) {
        layer->downloaded = layer->extracted = layer->size;
    }
}

/* Downloading and unpacking each count for half of a layer. */
static void report(const struct progress *progress) {
    struct notice notice = {.kind = NOTICE_PROGRESS, .text = progress->label};

    for (size_t i = 0; i < progress->count; i++) {
        notice.done += (progress->layers[i].downloaded + progress->layers[i].extracted) / 2;
        notice.total += progress->layers[i].size;
    }
    progress->notifier->notify(progress->notifier->context, &notice);
}

static void take_event(void *progress, const json_t *event) {
    update(progress, event);
    report(progress);
}

int pull_on_engine(struct engine *engine, const char *image, const struct notifier *notifier,
                   const struct cancel *cancel, struct err *e) {
    SCOPED(reply) struct reply reply = REPLY_INIT;
    SCOPED(buf) struct buf path = BUF_INIT(MIB);
    SCOPED(mem) char *label = xasprintf("pulling %s", image);
    SCOPED(login) struct login login = {0};
    const char *last_part = strrchr(image, '/');

    if (login_find(image, notifier, cancel, &login, e) < 0) {
        return e->code;
    }
    buf_add_text(&path, "/images/create?fromImage=");
    text_add_url_encoded(&path, image);
    if (!strchr(last_part ? last_part : image, ':')) {
        buf_add_text(&path, "&tag=latest"); /* no tag would mean every tag */
    }
    SCOPED(mem) char *field = login_engine_field(&login);
    struct engine_request request = {"POST", buf_text(&path), .fields = field,
                                     .patience_ms = PULL_PATIENCE_MS, .cancel = cancel};
    notify(notifier, NOTICE_PROGRESS, "%s", label);
    int r = engine_send(engine, &request, &reply, e);
    if (r == 0) {
        r = events_follow(&reply, take_event, &(struct progress){.label = label, notifier}, e);
        engine_reclaim(engine, &reply);
    }
    if (r < 0) {
        login_conceal(login.secret, e);
    }
    notify(notifier, NOTICE_PROGRESS_END, "%s", label);
    return r;
}
