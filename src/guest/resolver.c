#include "guest/resolver.h"

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "guest/bounds.h"
#include "guest/doors.h"
#include "wire/dns.h"

#define SETTINGS_PATH "/etc/resolv.conf"
#define OWN_ADDRESS 0x7f000101U /* 127.0.1.1, as in /etc/hosts on Debian and in the native root */
#define QUERIES_AT_ONCE 64
#define QUEUE_BYTES MIB /* a query that finds the queue full is lost, and its sender waits */

/* An engine mounts a file of its own there, which can only be written. An image may have a link,
 * which could lead anywhere. A pod is made with the right one. */
static bool announce(const struct guest_setup *setup) {
    const char *text = "nameserver " GUEST_GATE_HOST "\noptions timeout:1 attempts:5\n";
    struct err ignored;

    if (!bounds_may_replace(setup, SETTINGS_PATH)) {
        return false;
    }
    unlink(SETTINGS_PATH);
    return file_make_parents(SETTINGS_PATH, 0755, &ignored) == 0 &&
           file_write(AT_FDCWD, SETTINGS_PATH, O_CREAT | O_TRUNC | O_NOFOLLOW, span_of(text),
                      &ignored) == 0;
}

bool resolver_start(struct resolver *resolver, const struct guest_setup *setup) {
    SCOPED(fd) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = ipv4_endpoint(GUEST_GATE_ADDRESS, DNS_PORT);

    /* With this, a name server inside can still have 0.0.0.0. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){QUEUE_BYTES}, sizeof(int));
    gethostname(resolver->own_name, sizeof resolver->own_name - 1);
    resolver->fd = bind(fd, (struct sockaddr *)&address, sizeof address) == 0 ? fd_take(&fd) : -1;
    return resolver->fd >= 0 && (setup->pod.is_pod || announce(setup));
}

static uint32_t give_address(struct resolver *resolver, const char *name) {
    size_t at = 0;

    if (!resolver->names) {
        resolver->names = xcalloc(GUEST_NAMES_MAX, sizeof *resolver->names);
    }
    while (at < GUEST_NAMES_MAX && resolver->names[at] && strcmp(resolver->names[at], name) != 0) {
        at++;
    }
    bool is_new = at == GUEST_NAMES_MAX || !resolver->names[at];
    if (is_new) {
        at = resolver->next++ % GUEST_NAMES_MAX;
        free(resolver->names[at]);
        resolver->names[at] = xstrdup(name);
    }
    struct naming naming = {GUEST_NAMES_ADDRESS + (uint32_t)at, name};
    resolver->on_answer(resolver->owner, naming, is_new);
    return naming.address;
}

static bool is_under(const char *name, const char *top) {
    const char *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, top) == 0;
}

/* Returns 0 for no address. RFC 6761 sets "invalid" and "localhost" aside. */
static uint32_t resolve(struct resolver *resolver, struct dns_query *query) {
    if (query->status == DNS_OK && is_under(query->name, "invalid")) {
        query->status = DNS_NO_SUCH_NAME;
    }
    if (query->status != DNS_OK || !query->wants_address) {
        return 0;
    }
    if (strcmp(query->name, resolver->own_name) == 0) {
        return OWN_ADDRESS;
    }
    return is_under(query->name, "localhost") ? INADDR_LOOPBACK
                                              : give_address(resolver, query->name);
}

void resolver_serve(struct resolver *resolver) {
    SCOPED(buf) struct buf answer = BUF_INIT(DNS_MESSAGE_MAX);

    for (int i = 0; i < QUERIES_AT_ONCE; i++) {
        char packet[DNS_MESSAGE_MAX];
        struct sockaddr_in from;
        socklen_t size = sizeof from;
        struct dns_query query;

        ssize_t got =
            recvfrom(resolver->fd, packet, sizeof packet, 0, (struct sockaddr *)&from, &size);
        if (got < 0) {
            return;
        }
        if (dns_parse((struct span){packet, (size_t)got}, &query)) {
            buf_clear(&answer);
            dns_answer(&query, resolve(resolver, &query), &answer);
            sendto(resolver->fd, answer.ptr, answer.len, 0, (struct sockaddr *)&from, size);
        }
    }
}
