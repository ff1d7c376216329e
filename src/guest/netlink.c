#include "guest/netlink.h"

#include <netinet/in.h>

#include "core/fd.h"

/* From <linux/netlink.h>. */
enum {
    TYPE_ERROR = 2, /* with an error of 0, an acknowledgement */
    FLAG_REQUEST = 1,
    ATTRIBUTE_NESTED = 0x8000,
    ALIGNMENT = 4,
};

struct message_header {
    uint32_t len;
    uint16_t type, flags;
    uint32_t sequence, sender;
};

struct attribute_header {
    uint16_t len, type;
};

static void add_padded(struct buf *out, struct span bytes) {
    buf_add(out, bytes);
    buf_add(out, (struct span){"\0\0\0", -bytes.len % ALIGNMENT});
}

static void set_length(struct buf *out, size_t mark, struct span length) {
    assert(!out->overflowed);
    memcpy(out->ptr + mark, length.ptr, length.len);
}

size_t netlink_begin(struct buf *out, uint16_t type, uint16_t flags, struct span head) {
    struct message_header header = {.type = type, .flags = FLAG_REQUEST | flags};
    size_t mark = out->len;

    buf_add(out, NETLINK_VALUE(header));
    add_padded(out, head);
    return mark;
}

void netlink_end(struct buf *out, size_t mark) {
    set_length(out, mark, NETLINK_VALUE((uint32_t){(uint32_t)(out->len - mark)}));
}

size_t netlink_begin_nest(struct buf *out, uint16_t type) {
    size_t mark = out->len;

    netlink_add(out, ATTRIBUTE_NESTED | type, span_of(""));
    return mark;
}

void netlink_end_nest(struct buf *out, size_t mark) {
    set_length(out, mark, NETLINK_VALUE((uint16_t){(uint16_t)(out->len - mark)}));
}

void netlink_add(struct buf *out, uint16_t type, struct span value) {
    struct attribute_header header = {(uint16_t)(sizeof header + value.len), type};

    buf_add(out, NETLINK_VALUE(header));
    add_padded(out, value);
}

void netlink_add_text(struct buf *out, uint16_t type, const char *text) {
    netlink_add(out, type, (struct span){text, strlen(text) + 1});
}

void netlink_add_big_endian(struct buf *out, uint16_t type, uint32_t value) {
    netlink_add(out, type, NETLINK_VALUE((uint32_t){htonl(value)}));
}

/* The kernel does the work within send(), and gives each verdict in a packet of its own. */
bool netlink_send(enum netlink_family family, const struct buf *messages) {
    SCOPED(fd) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, (int)family);
    bool acknowledged = false;
    struct {
        struct message_header header;
        int32_t error;
    } verdict;

    if (fd < 0 || send(fd, messages->ptr, messages->len, 0) < 0) {
        return false;
    }
    while (recv(fd, &verdict, sizeof verdict, 0) == sizeof verdict) {
        if (verdict.header.type != TYPE_ERROR || verdict.error != 0) {
            return false;
        }
        acknowledged = true;
    }
    return acknowledged;
}
