#include "guest/redirect.h"

#include <netinet/in.h>
#include <netinet/ip.h>

#include "guest/netlink.h"

#define TABLE "hutch"
#define CHAIN "output"

/* From <linux/netfilter/nfnetlink.h> and nf_tables.h beside it, which musl-gcc does not see. */
/* clang-format off */
enum {
    NFNL_MSG_BATCH_BEGIN = 16, NFNL_MSG_BATCH_END = 17, NFNL_SUBSYS_NFTABLES = 10,
    NFT_MSG_NEWTABLE = 0, NFT_MSG_NEWCHAIN = 3, NFT_MSG_NEWRULE = 6,
    NFTA_TABLE_NAME = 1,
    NFTA_CHAIN_TABLE = 1, NFTA_CHAIN_NAME = 3, NFTA_CHAIN_HOOK = 4, NFTA_CHAIN_TYPE = 7,
    NFTA_HOOK_HOOKNUM = 1, NFTA_HOOK_PRIORITY = 2, NF_INET_LOCAL_OUT = 3, NF_IP_PRI_NAT_DST = -100,
    NFTA_RULE_TABLE = 1, NFTA_RULE_CHAIN = 2, NFTA_RULE_EXPRESSIONS = 4,
    NFTA_LIST_ELEM = 1, NFTA_EXPR_NAME = 1, NFTA_EXPR_DATA = 2, NFTA_DATA_VALUE = 1,
    NFTA_PAYLOAD_DREG = 1, NFTA_PAYLOAD_BASE = 2, NFTA_PAYLOAD_OFFSET = 3, NFTA_PAYLOAD_LEN = 4,
    NFT_PAYLOAD_NETWORK_HEADER = 1,
    NFTA_CMP_SREG = 1, NFTA_CMP_OP = 2, NFTA_CMP_DATA = 3,
    NFT_CMP_EQ = 0, NFT_CMP_NEQ = 1, NFT_CMP_LT = 2, NFT_CMP_GTE = 5,
    NFTA_IMMEDIATE_DREG = 1, NFTA_IMMEDIATE_DATA = 2,
    NFTA_NAT_TYPE = 1, NFTA_NAT_FAMILY = 2, NFTA_NAT_REG_ADDR_MIN = 3, NFTA_NAT_REG_PROTO_MIN = 5,
    NFT_NAT_DNAT = 1, NFT_REG_1 = 1, NFT_REG_2 = 2,
};
/* clang-format on */

struct netfilter_header {
    uint8_t family, version;
    uint16_t subsystem; /* big-endian */
};

/* Compares the first `len` bytes of the destination with those of `address`. */
struct condition {
    uint32_t comparison, address;
    size_t len;
};

struct expression {
    size_t element, data;
};

static void add_batch_edge(struct buf *out, uint16_t type) {
    struct netfilter_header header = {.subsystem = htons(NFNL_SUBSYS_NFTABLES)};
    netlink_end(out, netlink_begin(out, type, 0, NETLINK_VALUE(header)));
}

static size_t begin_message(struct buf *out, uint16_t type) {
    return netlink_begin(out, NFNL_SUBSYS_NFTABLES << 8 | type,
                         NETLINK_CREATE | NETLINK_APPEND | NETLINK_ACKNOWLEDGE,
                         NETLINK_VALUE((struct netfilter_header){AF_INET}));
}

static struct expression begin_expression(struct buf *out, const char *name) {
    size_t element = netlink_begin_nest(out, NFTA_LIST_ELEM);

    netlink_add_text(out, NFTA_EXPR_NAME, name);
    return (struct expression){element, netlink_begin_nest(out, NFTA_EXPR_DATA)};
}

static void end_expression(struct buf *out, struct expression expression) {
    netlink_end_nest(out, expression.data);
    netlink_end_nest(out, expression.element);
}

static void add_value(struct buf *out, uint16_t type, struct span value) {
    size_t mark = netlink_begin_nest(out, type);

    netlink_add(out, NFTA_DATA_VALUE, value);
    netlink_end_nest(out, mark);
}

/* The rule goes on only if the bytes at `offset` in the IP header compare so with `value`. */
static void add_match(struct buf *out, uint32_t offset, uint32_t comparison, struct span value) {
    struct expression load = begin_expression(out, "payload");
    netlink_add_big_endian(out, NFTA_PAYLOAD_DREG, NFT_REG_1);
    netlink_add_big_endian(out, NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    netlink_add_big_endian(out, NFTA_PAYLOAD_OFFSET, offset);
    netlink_add_big_endian(out, NFTA_PAYLOAD_LEN, (uint32_t)value.len);
    end_expression(out, load);

    struct expression compare = begin_expression(out, "cmp");
    netlink_add_big_endian(out, NFTA_CMP_SREG, NFT_REG_1);
    netlink_add_big_endian(out, NFTA_CMP_OP, comparison);
    add_value(out, NFTA_CMP_DATA, value);
    end_expression(out, compare);
}

static void add_constant(struct buf *out, uint32_t into_register, struct span value) {
    struct expression load = begin_expression(out, "immediate");

    netlink_add_big_endian(out, NFTA_IMMEDIATE_DREG, into_register);
    add_value(out, NFTA_IMMEDIATE_DATA, value);
    end_expression(out, load);
}

static void add_translation(struct buf *out, struct line_opening to) {
    add_constant(out, NFT_REG_1, NETLINK_VALUE((uint32_t){htonl(to.address)}));
    add_constant(out, NFT_REG_2, NETLINK_VALUE((uint16_t){htons((uint16_t)to.port)}));

    struct expression translate = begin_expression(out, "nat");
    netlink_add_big_endian(out, NFTA_NAT_TYPE, NFT_NAT_DNAT);
    netlink_add_big_endian(out, NFTA_NAT_FAMILY, AF_INET);
    netlink_add_big_endian(out, NFTA_NAT_REG_ADDR_MIN, NFT_REG_1);
    netlink_add_big_endian(out, NFTA_NAT_REG_PROTO_MIN, NFT_REG_2);
    end_expression(out, translate);
}

static void add_rule(struct buf *out, const struct condition *conditions, size_t count,
                     struct line_opening to) {
    size_t message = begin_message(out, NFT_MSG_NEWRULE);
    netlink_add_text(out, NFTA_RULE_TABLE, TABLE);
    netlink_add_text(out, NFTA_RULE_CHAIN, CHAIN);

    size_t list = netlink_begin_nest(out, NFTA_RULE_EXPRESSIONS);
    add_match(out, offsetof(struct iphdr, protocol), NFT_CMP_EQ,
              NETLINK_VALUE((uint8_t){IPPROTO_TCP}));
    for (size_t i = 0; i < count; i++) {
        uint32_t address = htonl(conditions[i].address);
        add_match(out, offsetof(struct iphdr, daddr), conditions[i].comparison,
                  span_head(NETLINK_VALUE(address), conditions[i].len));
    }
    add_translation(out, to);
    netlink_end_nest(out, list);
    netlink_end(out, message);
}

static void add_table_and_chain(struct buf *out) {
    size_t table = begin_message(out, NFT_MSG_NEWTABLE);
    netlink_add_text(out, NFTA_TABLE_NAME, TABLE);
    netlink_end(out, table);

    size_t chain = begin_message(out, NFT_MSG_NEWCHAIN);
    netlink_add_text(out, NFTA_CHAIN_TABLE, TABLE);
    netlink_add_text(out, NFTA_CHAIN_NAME, CHAIN);
    netlink_add_text(out, NFTA_CHAIN_TYPE, "nat");
    size_t hook = netlink_begin_nest(out, NFTA_CHAIN_HOOK);
    netlink_add_big_endian(out, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_add_big_endian(out, NFTA_HOOK_PRIORITY, (uint32_t)NF_IP_PRI_NAT_DST);
    netlink_end_nest(out, hook);
    netlink_end(out, chain);
}

bool redirect_install(struct line_opening listener) {
    static const struct condition outside[] = {{NFT_CMP_NEQ, INADDR_LOOPBACK, 1}};
    static const struct condition named[] = {
        {NFT_CMP_GTE, GUEST_NAMES_ADDRESS, 4},
        {NFT_CMP_LT, GUEST_NAMES_ADDRESS + GUEST_NAMES_MAX, 4},
    };
    SCOPED(buf) struct buf batch = NETLINK_INIT;

    add_batch_edge(&batch, NFNL_MSG_BATCH_BEGIN);
    add_table_and_chain(&batch);
    add_rule(&batch, outside, COUNT(outside), listener);
    add_rule(&batch, named, COUNT(named), listener);
    add_batch_edge(&batch, NFNL_MSG_BATCH_END);
    return netlink_send(NETLINK_NETFILTER, &batch);
}
