#include "guest/stdio_passing.h"

#include <sys/socket.h>
#include <unistd.h>

#define STREAMS 3

union control {
    char bytes[CMSG_SPACE((STREAMS + 1) * sizeof(int))];
    struct cmsghdr head;
};

static size_t size_of_fds(const int *extra) {
    return (extra ? STREAMS + 1 : STREAMS) * sizeof(int);
}

static struct msghdr envelope(struct iovec *body, union control *control, size_t fds_size) {
    return (struct msghdr){.msg_iov = body,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = (socklen_t)CMSG_SPACE(fds_size)};
}

bool stdio_send(int socket_fd, struct span bytes, const int *extra) {
    const int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, extra ? *extra : -1};
    size_t fds_size = size_of_fds(extra);
    struct iovec body = {(char *)bytes.ptr, bytes.len};
    union control control = {0};
    struct msghdr message = envelope(&body, &control, fds_size);

    control.head = (struct cmsghdr){.cmsg_len = (socklen_t)CMSG_LEN(fds_size),
                                    .cmsg_level = SOL_SOCKET,
                                    .cmsg_type = SCM_RIGHTS};
    memcpy(control.bytes + CMSG_LEN(0), fds, fds_size);
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL) == (ssize_t)bytes.len;
}

bool stdio_receive(int socket_fd, void *bytes, size_t size, int *extra) {
    int fds[STREAMS + 1];
    size_t fds_size = size_of_fds(extra);
    struct iovec body = {bytes, size};
    union control control = {0};
    struct msghdr message = envelope(&body, &control, fds_size);
    bool ok = true;

    if (recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC) != (ssize_t)size ||
        control.head.cmsg_len != CMSG_LEN(fds_size)) {
        return false;
    }
    memcpy(fds, control.bytes + CMSG_LEN(0), fds_size);
    for (int i = 0; i < STREAMS; i++) {
        ok &= dup2(fds[i], i) == i;
        close(fds[i]);
    }
    if (extra) {
        *extra = fds[STREAMS];
    }
    return ok;
}
