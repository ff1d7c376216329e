#include "keeper/lookout.h"

#include "core/mem.h"
#include "git/survey.h"

/* So few that they fit in a connection's queue beside a full window of output. */
#define NEWS_MAX 10

static void hold(void *context, const struct notice *notice) {
    struct lookout *lookout = context;

    if (lookout->news.count == NEWS_MAX) {
        lookout->dropped++;
        return;
    }
    /* The sandbox chose the names in it, and must not get a line of its own. */
    char *line = xstrdup(notice->text);
    for (char *c = line; (c = strchr(c, '\n'));) {
        *c = '?';
    }
    strv_push(&lookout->news, line);
}

void lookout_start(struct lookout *lookout, const struct spec *spec) {
    if (*spec->project && mounts_have(&spec->mounts, MOUNT_SHARED)) {
        lookout->notifier = (struct notifier){hold, lookout};
        lookout->guard = git_guard_new(spec->project, &spec->mounts, &lookout->notifier);
    }
}

void lookout_drop(struct lookout *lookout) {
    git_guard_free(lookout->guard);
    strv_drop(&lookout->news);
}

static enum git_period period(const struct lookout *lookout) {
    return lookout->running > 0 ? GIT_BUSY : lookout->used ? GIT_IDLE : GIT_UNUSED;
}

void lookout_operation_begins(struct lookout *lookout, enum operation operation) {
    if (lookout->guard && lookout->running == 0) {
        git_guard_check(lookout->guard, period(lookout));
    }
    lookout->used = true;
    lookout->running += operation != OPERATION_PROGRAM;
}

void lookout_operation_ended(struct lookout *lookout, enum operation operation) {
    if (lookout->guard) {
        git_guard_check(lookout->guard, lookout->running > 0 ? GIT_BUSY : GIT_IDLE);
    }
    lookout->running -= operation != OPERATION_PROGRAM;
}

void lookout_look(struct lookout *lookout) {
    if (lookout->guard) {
        git_guard_check(lookout->guard, period(lookout));
    }
}

void lookout_sandbox_ended(struct lookout *lookout) {
    if (lookout->guard) {
        git_guard_check_last(lookout->guard, period(lookout));
    }
}

bool lookout_next_notice(struct lookout *lookout, struct buf *body) {
    if (lookout->dropped > 0) {
        strv_push(&lookout->news,
                  xasprintf("and %zu more; find them with: find . -name '*" GIT_SET_ASIDE "*'",
                            lookout->dropped));
        lookout->dropped = 0;
    }
    if (lookout->told == lookout->news.count) {
        strv_drop(&lookout->news);
        lookout->told = 0;
        return false;
    }
    buf_clear(body);
    return notice_code(
        ENCODE_TO(body),
        &(struct notice){.kind = NOTICE_INFO, .text = lookout->news.items[lookout->told++]});
}
