#include "gate/ports.h"

#include <netinet/in.h>

#include "core/fd.h"

static int listen_on(struct published *port, struct err *e) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port->spec.host_port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    port->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (port->fd < 0 ||
        setsockopt(port->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(port->fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(port->fd, SOMAXCONN) < 0 ||
        getsockname(port->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0) {
        return err_set(e, -errno,
                       "cannot publish on port %u of the host: %s. Choose another with "
                       "-p HOSTPORT:%u, or any that is free with -p 0:%u",
                       port->spec.host_port, strerror(errno), port->spec.port, port->spec.port);
    }
    port->spec.host_port = ntohs(address.sin_port);
    return 0;
}

int ports_listen(struct ports *ports, const struct gate_spec *spec, struct err *e) {
    while (ports->count < spec->port_count) {
        struct published *port = &ports->items[ports->count];
        port->spec = spec->ports[ports->count++];
        if (listen_on(port, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static void on_connection(uv_poll_t *poll, int status, int events) {
    const struct published *port = (struct published *)poll;
    struct trunk *trunk = poll->data;

    (void)status;
    (void)events;
    SCOPED(fd) int fd = accept4(port->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0 && !trunk_is_full(trunk)) {
        trunk_open(trunk, fd_take(&fd), (struct line_opening){.port = port->spec.port});
    }
}

static void watch(const struct ports *ports, struct published *port) {
    if (uv_poll_init(ports->loop, &port->poll, port->fd) < 0) {
        abort(); /* a socket can always be polled */
    }
    port->poll.data = ports->trunk;
    uv_poll_start(&port->poll, UV_READABLE, on_connection);
}

void ports_start(struct ports *ports, uv_loop_t *loop, struct trunk *trunk) {
    ports->loop = loop;
    ports->trunk = trunk;
    for (size_t i = 0; i < ports->count; i++) {
        watch(ports, &ports->items[i]);
    }
}

int ports_add(struct ports *ports, struct port_spec spec, struct err *e) {
    struct published *port = ports->items;

    for (; port < ports->items + ports->count; port++) {
        if (port->spec.port == spec.port &&
            (spec.host_port == 0 || spec.host_port == port->spec.host_port)) {
            return 0;
        }
    }
    if (ports->count == GATE_PORTS_MAX) {
        return err_set(e, -EMFILE, "a sandbox may publish at most %d ports", GATE_PORTS_MAX);
    }
    port->spec = spec;
    if (listen_on(port, e) < 0) {
        fd_drop(&port->fd);
        return e->code;
    }
    ports->count++;
    watch(ports, port);
    return 0;
}

void ports_stop(struct ports *ports) {
    for (size_t i = 0; i < ports->count; i++) {
        uv_close((uv_handle_t *)&ports->items[i].poll, NULL);
    }
}

void ports_drop(struct ports *ports) {
    for (size_t i = 0; i < ports->count; i++) {
        fd_drop(&ports->items[i].fd);
    }
}
