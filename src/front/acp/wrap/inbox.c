#include "front/acp/wrap/inbox.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/signals.h"
#include "core/fd.h"

#define WAITING_MAX 4

static void pass_messages(struct wrap_inbox *inbox, const struct cancel *cancel) {
    struct pollfd room = {inbox->room, POLLIN, 0};
    struct jsonrpc_message message;
    struct err e;

    while (endpoint_next(inbox->endpoint, &message, cancel, &e) > 0) {
        if (cancel_poll(cancel, &room, 1, CLOCK_NEVER, &e) < 0 ||
            eventfd_read(inbox->room, &(eventfd_t){0}) < 0 ||
            fd_write_all(inbox->queue[1], (struct span){(char *)&message, sizeof message}) < 0) {
            jsonrpc_message_drop(&message);
            return;
        }
    }
}

static void *read_messages(void *context) {
    struct wrap_inbox *inbox = context;

    pass_messages(inbox, &inbox->ended);
    eventfd_write(inbox->stop, 1);
    return NULL;
}

int wrap_inbox_open(struct wrap_inbox *inbox, struct err *e) {
    struct epoll_event readable = {EPOLLIN};

    *inbox = (struct wrap_inbox){
        .endpoint = endpoint_open(),
        .signalled = {signals_watch_endings(), CLOCK_NEVER},
        .ended = {epoll_create1(EPOLL_CLOEXEC), CLOCK_NEVER},
        .queue = {-1, -1},
        .room = eventfd(WAITING_MAX, EFD_CLOEXEC | EFD_SEMAPHORE),
        .stop = eventfd(0, EFD_CLOEXEC),
    };
    if (inbox->room < 0 || pipe2(inbox->queue, O_CLOEXEC | O_NONBLOCK) < 0 ||
        epoll_ctl(inbox->ended.fd, EPOLL_CTL_ADD, inbox->signalled.fd, &readable) < 0 ||
        epoll_ctl(inbox->ended.fd, EPOLL_CTL_ADD, inbox->stop, &readable) < 0 ||
        (errno = pthread_create(&inbox->thread, NULL, read_messages, inbox)) != 0) {
        return err_sys(e, "listen to the editor");
    }
    inbox->is_open = true;
    return 0;
}

bool wrap_inbox_take(struct wrap_inbox *inbox, struct jsonrpc_message *out) {
    return read(inbox->queue[0], out, sizeof *out) == sizeof *out &&
           eventfd_write(inbox->room, 1) == 0;
}

void wrap_inbox_drop(struct wrap_inbox *inbox) {
    if (!inbox->endpoint) {
        return;
    }
    if (inbox->is_open) {
        eventfd_write(inbox->stop, 1);
        pthread_join(inbox->thread, NULL);
    }
    for (struct jsonrpc_message left; wrap_inbox_take(inbox, &left);) {
        jsonrpc_message_drop(&left);
    }
    endpoint_drop(&inbox->endpoint);
    int *fds[] = {&inbox->ended.fd, &inbox->queue[0], &inbox->queue[1], &inbox->room, &inbox->stop};
    for (size_t i = 0; i < COUNT(fds); i++) {
        fd_drop(fds[i]);
    }
}
