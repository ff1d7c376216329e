#include "serve/rpc/outlet.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include "base/cancel.h"
#include "core/fd.h"

void outlet_init(struct outlet *outlet, int fd, int signals_fd, int ending_fd) {
    struct stat st;

    *outlet = (struct outlet){fd, {signals_fd, ending_fd}, PTHREAD_MUTEX_INITIALIZER};
    /* A terminal's flags are shared with the user's shell. */
    if (fstat(fd, &st) == 0 && (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode))) {
        fd_set_nonblocking(fd);
    }
}

static bool await_room(const struct outlet *outlet) {
    struct pollfd fds[] = {{outlet->fd, POLLOUT, 0},
                           {outlet->give_up_fds[0], POLLIN, 0},
                           {outlet->give_up_fds[1], POLLIN, 0}};

    cancel_poll(NULL, fds, COUNT(fds), CLOCK_NEVER, &(struct err){0});
    return fds[0].revents != 0;
}

static bool write_both(const struct outlet *outlet, struct span line, struct span bytes) {
    while (line.len + bytes.len > 0) {
        struct iovec parts[] = {{(char *)line.ptr, line.len}, {(char *)bytes.ptr, bytes.len}};
        ssize_t put = writev(outlet->fd, parts, COUNT(parts));
        if (put < 0 && errno != EINTR && (errno != EAGAIN || !await_room(outlet))) {
            return false;
        }
        size_t done = (size_t)MAX(put, 0);
        span_shift(&bytes, done - span_shift(&line, done).len);
    }
    return true;
}

bool outlet_send_raw(struct outlet *outlet, struct span first, struct span second) {
    pthread_mutex_lock(&outlet->writing);
    bool is_sent = !outlet->is_broken && write_both(outlet, first, second);
    outlet->is_broken = !is_sent;
    pthread_mutex_unlock(&outlet->writing);
    return is_sent;
}

bool outlet_send(struct outlet *outlet, json_t *head) {
    SCOPED(buf) struct buf line = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */

    json_write(&line, head);
    json_decref(head);
    return outlet_send_raw(outlet, buf_span(&line), span_of("\n"));
}
