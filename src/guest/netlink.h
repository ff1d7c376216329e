/*
 * netlink.h - requests to the kernel's network stack: built in a buffer, and sent as one.
 */
#pragma once

#include "core/buf.h"

#define NETLINK_INIT BUF_INIT(4 * KIB)

/* The bytes of a variable, or of a compound literal. */
#define NETLINK_VALUE(...) ((struct span){(const char *)&(__VA_ARGS__), sizeof(__VA_ARGS__)})

/* From <linux/netlink.h>, which musl-gcc does not see. */
enum netlink_family {
    NETLINK_ROUTE = 0,
    NETLINK_NETFILTER = 12,
};

enum {
    NETLINK_ACKNOWLEDGE = 0x4,
    NETLINK_CREATE = 0x400,
    NETLINK_APPEND = 0x800,
};

/* Each `begin` returns a mark, for its `end`. `head` is the family's own header. */
size_t netlink_begin(struct buf *out, uint16_t type, uint16_t flags, struct span head);
void netlink_end(struct buf *out, size_t mark);

size_t netlink_begin_nest(struct buf *out, uint16_t type);
void netlink_end_nest(struct buf *out, size_t mark);

void netlink_add(struct buf *out, uint16_t type, struct span value);
void netlink_add_text(struct buf *out, uint16_t type, const char *text);
void netlink_add_big_endian(struct buf *out, uint16_t type, uint32_t value);

/* True if the kernel acknowledged some message and refused none. */
bool netlink_send(enum netlink_family family, const struct buf *messages);
