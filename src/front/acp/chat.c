#include "front/acp/chat.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"
#include "front/acp/lifetime.h"
#include "front/acp/turn.h"

#define LETTERS_MAX 64

/* Zed drops what comes for a new session until it has dealt with the answer to session/new. */
#define SECOND_HELLO_MS 250

struct letter {
    struct letter *next;
    struct jsonrpc_message request;
    struct duty duty;
    bool is_cancelled;
};

/* The descriptor stands for the first letter. */
static void set_cancel_fd(const struct chat *chat) {
    eventfd_read(chat->cancel_fd, &(eventfd_t){0});
    if (chat->letters && chat->letters->is_cancelled) {
        eventfd_write(chat->cancel_fd, 1);
    }
}

static void cancel_letter(struct chat *chat, struct letter *letter) {
    if (!letter->is_cancelled && letter->duty.bearing != BEARING_ENDING) {
        letter->is_cancelled = true;
        if (letter == chat->letters) {
            set_cancel_fd(chat);
        }
    }
}

static void cancel_all(struct chat *chat) {
    for (struct letter *letter = chat->letters; letter; letter = letter->next) {
        cancel_letter(chat, letter);
    }
}

/* It leaves the queue first, since the editor's next prompt may follow the answer at once. */
static void answer(struct chat *chat, struct letter *letter) {
    struct errand errand = {chat, letter->request.body, {chat->cancel_fd, CLOCK_NEVER}};
    struct err e;

    int r = letter->duty.run(&errand, &e);
    bell_lock(&chat->bell);
    chat->letters = letter->next;
    set_cancel_fd(chat);
    bell_unlock(&chat->bell);
    endpoint_send(chat->link.endpoint, params_reply(letter->request.id, r, errand.result, &e));
    jsonrpc_message_drop(&letter->request);
    free(letter);
}

/* NULL at the deadline, or once the chat is over. */
static struct letter *await_letter(struct chat *chat, int64_t deadline_ms, bool *is_over) {
    bell_lock(&chat->bell);
    while (!chat->letters && chat->is_known && !chat->is_dismissed &&
           clock_now_ms() < deadline_ms) {
        bell_wait(&chat->bell, deadline_ms);
    }
    struct letter *letter = chat->letters;
    *is_over = chat->is_over = !letter && (!chat->is_known || chat->is_dismissed);
    bell_unlock(&chat->bell);
    return letter;
}

static void *serve(void *context) {
    struct chat *chat = context;

    for (bool is_over = false; !is_over;) {
        if (chat->hellos_owed > 0 && chat->is_known) {
            chat->hellos_owed--;
            turn_announce_commands(&chat->link);
        }
        struct letter *letter = await_letter(
            chat, clock_deadline_ms(chat->hellos_owed > 0 ? SECOND_HELLO_MS : 0), &is_over);
        if (letter) {
            answer(chat, letter);
        }
    }
    lifetime_end(chat, &(struct err){0});
    return NULL;
}

static struct letter *letter_of(struct jsonrpc_message *request, struct duty duty) {
    struct letter *letter = xcalloc(1, sizeof *letter);

    *letter = (struct letter){.request = *request, .duty = duty};
    *request = (struct jsonrpc_message){0};
    return letter;
}

/* Signals are for the thread that reads. Here they would cut calls short. */
static int start_thread(struct chat *chat) {
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int number = pthread_create(&chat->thread, NULL, serve, chat);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number;
}

int chat_start(const struct service *service, const char *id, struct jsonrpc_message *request,
               struct duty duty, struct chat **out, struct err *e) {
    SCOPED(fd) int cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (cancel_fd < 0) {
        return err_sys(e, "start a session");
    }
    SCOPED(mem) struct chat *chat = xcalloc(1, sizeof *chat);
    *chat = (struct chat){service,
                          .link = {service->endpoint, chat->id},
                          .picker = PICKER_INIT,
                          .cancel_fd = cancel_fd,
                          .bell = BELL_INIT,
                          .letters = letter_of(request, duty)};
    snprintf(chat->id, sizeof chat->id, "%s", id);
    herald_init(&chat->herald, &chat->link, &chat->session, service->has_banners,
                flags_have(service->flags, "verbose"));
    errno = start_thread(chat);
    if (errno != 0) {
        SCOPED(mem) struct letter *letter = chat->letters;
        *request = letter->request;
        return err_sys(e, "start a session");
    }
    fd_take(&cancel_fd);
    *out = mem_take(&chat);
    return 0;
}

static int append(struct chat *chat, struct jsonrpc_message *request, struct duty duty,
                  struct err *e) {
    struct letter **end = &chat->letters;

    if (chat->is_over) {
        return CHAT_OVER;
    }
    for (size_t count = 1; *end; end = &(*end)->next, count++) {
        if (duty.bearing == BEARING_TURN && (*end)->duty.bearing == BEARING_TURN &&
            !(*end)->is_cancelled) {
            return err_set(e, JSONRPC_INVALID_REQUEST,
                           "this session is still busy with a prompt; wait for it, or cancel it");
        }
        if (count == LETTERS_MAX) {
            return err_set(e, JSONRPC_INVALID_REQUEST,
                           "%d requests are waiting for this session already", LETTERS_MAX);
        }
    }
    if (duty.bearing == BEARING_ENDING) {
        cancel_all(chat);
    }
    *end = letter_of(request, duty);
    bell_ring(&chat->bell);
    return 0;
}

int chat_post(struct chat *chat, struct jsonrpc_message *request, struct duty duty, struct err *e) {
    bell_lock(&chat->bell);
    int r = append(chat, request, duty, e);
    bell_unlock(&chat->bell);
    return r;
}

void chat_cancel(struct chat *chat, const json_t *request_id) {
    bell_lock(&chat->bell);
    for (struct letter *letter = chat->letters; letter; letter = letter->next) {
        if (request_id ? json_equal(request_id, letter->request.id)
                       : letter->duty.bearing == BEARING_TURN) {
            cancel_letter(chat, letter);
        }
    }
    bell_unlock(&chat->bell);
}

bool chat_is_over(struct chat *chat) {
    bell_lock(&chat->bell);
    bool is_over = chat->is_over;
    bell_unlock(&chat->bell);
    return is_over;
}

void chat_dismiss(struct chat *chat) {
    bell_lock(&chat->bell);
    cancel_all(chat);
    chat->is_dismissed = true;
    bell_ring(&chat->bell);
    bell_unlock(&chat->bell);
}

void chat_free(struct chat *chat) {
    pthread_join(chat->thread, NULL);
    fd_drop(&chat->cancel_fd);
    herald_drop(&chat->herald);
    wishes_drop(&chat->wishes);
    free(chat);
}
