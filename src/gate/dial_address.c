#include "gate/dial_address.h"

#include "core/fd.h"

#define ANY_PORT 9 /* a route is the same for all, but connect() needs one */

union endpoint {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

static union endpoint endpoint_of(const struct address *address, uint16_t port) {
    union endpoint endpoint = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    uint32_t ipv4;

    if (address_to_ipv4(address, &ipv4)) {
        endpoint.ipv4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(ipv4)}};
    } else {
        memcpy(&endpoint.ipv6.sin6_addr, address->bytes, sizeof address->bytes);
    }
    return endpoint;
}

struct address address_of_socket(const struct sockaddr *from) {
    struct address address;

    if (from->sa_family == AF_INET) {
        return address_of_ipv4(ntohl(((const struct sockaddr_in *)from)->sin_addr.s_addr));
    }
    memcpy(address.bytes, &((const struct sockaddr_in6 *)from)->sin6_addr, sizeof address.bytes);
    return address;
}

static int connect_from(const union endpoint *from, const union endpoint *to, int type) {
    SCOPED(fd) int fd = socket(to->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (from && bind(fd, &from->any, sizeof *from) < 0) ||
        (connect(fd, &to->any, sizeof *to) < 0 && errno != EINPROGRESS)) {
        return -errno;
    }
    return fd_take(&fd);
}

int address_connect(const struct address *address, uint16_t port, int type) {
    union endpoint to = endpoint_of(address, port);

    return connect_from(NULL, &to, type);
}

bool address_is_loopback(const struct address *address) {
    uint32_t ipv4;

    if (address_to_ipv4(address, &ipv4)) {
        return ipv4 == INADDR_ANY || ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    return address_within(address, &(struct address){0}, 127);
}

/* A probe that fails for want of a route has its answer. One that lacks anything else has none. */
static int judge_failed_probe(int code) {
    bool leads_nowhere = code == -ENETUNREACH || code == -EHOSTUNREACH || code == -EADDRNOTAVAIL ||
                         code == -EAFNOSUPPORT || code == -EINVAL;

    return leads_nowhere ? 0 : code;
}

int address_is_own(const struct address *address) {
    union endpoint from = {0}, to = endpoint_of(address, ANY_PORT);
    SCOPED(fd) int probe = connect_from(NULL, &to, SOCK_DGRAM);

    if (probe < 0) {
        return judge_failed_probe(probe);
    }
    if (getsockname(probe, &from.any, &(socklen_t){sizeof from}) < 0) {
        return -errno;
    }
    struct address source = address_of_socket(&from.any);
    if (address_within(&source, address, 128)) {
        return 1;
    }
    if (to.any.sa_family == AF_INET6 || address_is_loopback(&source)) {
        return 0;
    }
    /* An interface's second IPv4 address in a subnet is reached from its first. It gives itself
     * away by being a source that the kernel will route from. */
    from = endpoint_of(address, 0);
    fd_drop(&probe);
    probe = connect_from(&from, &to, SOCK_DGRAM);
    return probe < 0 ? judge_failed_probe(probe) : 1;
}
