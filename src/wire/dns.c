#include "wire/dns.h"

#include <ctype.h>

#define HEADER_SIZE 12
#define LABEL_MAX 63

enum {
    FLAG_ANSWER = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080, /* without it, an empty answer is taken for a referral */

    TYPE_A = 1,
    CLASS_INTERNET = 1,
    POINTER = 0xc000,
};

static uint16_t take_u16(struct span *in) {
    const uint8_t *bytes = (const uint8_t *)span_shift(in, 2).ptr;
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static void add_u16(struct buf *out, uint32_t value) {
    buf_add(out, (struct span){(const char[]){(char)(value >> 8), (char)value}, 2});
}

/* `name` starts zeroed. A question comes first in its packet, so a pointer has nothing to lead to.
 */
static enum dns_status take_name(struct span *in, char name[NETWORK_NAME_MAX + 1]) {
    bool is_host = true, ends_in_number = true;
    size_t len = 0, size;

    while (in->len > 0 && (size = (uint8_t)*span_shift(in, 1).ptr) <= MIN(LABEL_MAX, in->len)) {
        if (size == 0) {
            return is_host && !ends_in_number ? DNS_OK : DNS_NO_SUCH_NAME;
        }
        if (len + (len > 0) + size > NETWORK_NAME_MAX) {
            break;
        }
        if (len > 0) {
            name[len++] = '.';
        }
        ends_in_number = true;
        for (const char *c = span_shift(in, size).ptr; size-- > 0; c++) {
            is_host &= isascii(*c) && (isalnum(*c) || *c == '-' || *c == '_');
            ends_in_number &= *c >= '0' && *c <= '9';
            name[len++] = (char)tolower((unsigned char)*c);
        }
    }
    return DNS_MALFORMED;
}

static enum dns_status take_question(struct span in, struct dns_query *query) {
    const char *start = in.ptr;

    enum dns_status status = take_name(&in, query->name);
    if (status == DNS_MALFORMED || in.len < 4) {
        return DNS_MALFORMED;
    }
    uint16_t type = take_u16(&in);
    query->wants_address = take_u16(&in) == CLASS_INTERNET && type == TYPE_A;
    query->question = (struct span){start, (size_t)(in.ptr - start)};
    return status;
}

/* What follows the question, such as an EDNS record, is ignored. */
bool dns_parse(struct span packet, struct dns_query *out) {
    struct span header = span_shift(&packet, HEADER_SIZE);
    struct dns_query query = {.status = DNS_MALFORMED};

    if (header.len < HEADER_SIZE) {
        return false;
    }
    query.id = take_u16(&header);
    query.flags = take_u16(&header);
    if (query.flags & FLAG_ANSWER) {
        return false;
    }
    if (query.flags & FLAG_OPCODE) {
        query.status = DNS_NOT_IMPLEMENTED;
    } else if (take_u16(&header) == 1) {
        query.status = take_question(packet, &query);
    }
    *out = query;
    return true;
}

void dns_answer(const struct dns_query *query, uint32_t address, struct buf *out) {
    uint32_t flags = (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) | FLAG_ANSWER |
                     FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE | query->status;
    const uint32_t header[] = {query->id, flags, query->question.len > 0, address != 0, 0, 0};
    /* It lives for 0 s: asking again costs next to nothing, and an address may change hands. */
    const uint32_t record[] = {POINTER | HEADER_SIZE, TYPE_A,        CLASS_INTERNET, 0, 0,
                               sizeof address,        address >> 16, address};

    for (size_t i = 0; i < COUNT(header); i++) {
        add_u16(out, header[i]);
    }
    buf_add(out, query->question);
    for (size_t i = 0; address && i < COUNT(record); i++) {
        add_u16(out, record[i]);
    }
}
