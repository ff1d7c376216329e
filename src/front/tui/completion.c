#include "front/tui/completion.h"

#include "core/mem.h"
#include "front/tui/commands.h"
#include "session/aside.h"

#define PATIENCE_MS 600
#define PATHS_MAX 50

static void tell_notice(void *context, const struct notice *notice) {
    SCOPED(seat) struct desk *desk = desk_sit(context);

    story_tell(&desk->story, &(struct event){EVENT_NOTICE, .notice = notice});
}

/* A turn may replace the session's sandbox at any moment, so this goes by the keeper's socket. The
 * keeper may have something to tell meanwhile, so the desk is left free. The next key ends a search
 * that none is waiting for. */
static bool complete_path(struct desk *desk, const char *typed, bool is_waiting,
                          struct strv *words) {
    SCOPED(mem) char *socket_path = xstrdup(desk->socket_path);
    const struct sandbox sandbox = {
        .started.socket_path = socket_path, .notifier = {tell_notice, desk}, .lease = -1};
    const struct cancel cancel = {is_waiting ? -1 : STDIN_FILENO, clock_deadline_ms(PATIENCE_MS)};
    SCOPED(strv) struct strv paths = {0};

    pthread_mutex_unlock(&desk->seat);
    int r = aside_complete(&sandbox, typed, PATHS_MAX, &paths, &cancel, &(struct err){0});
    pthread_mutex_lock(&desk->seat);
    for (size_t i = 0; i < paths.count; i++) {
        strv_push(words, xasprintf("@%s", paths.items[i]));
    }
    return r != CANCEL_INTERRUPTED;
}

static bool complete(void *context, const char *word, bool is_waiting, struct strv *words,
                     struct strv *hints) {
    struct desk *desk = context;

    if (*word == '/') {
        commands_complete(word, words, hints);
        return true;
    }
    return desk->socket_path ? complete_path(desk, word + 1, is_waiting, words) : is_waiting;
}

struct completer completion_at(struct desk *desk) {
    return (struct completer){complete, desk};
}
