#include "gate/target.h"

#include <arpa/inet.h>
#include <ctype.h>

#define LABEL_MAX 63

struct address address_of_ipv4(uint32_t ipv4) {
    struct address address = {{[10] = 0xff, [11] = 0xff}};

    memcpy(address.bytes + 12, &(uint32_t){htonl(ipv4)}, sizeof ipv4);
    return address;
}

bool address_to_ipv4(const struct address *address, uint32_t *out) {
    struct address mapped = address_of_ipv4(0);

    memcpy(out, address->bytes + 12, sizeof *out);
    *out = ntohl(*out);
    return address_within(address, &mapped, 96);
}

bool address_within(const struct address *address, const struct address *base, unsigned bits) {
    size_t whole = bits / 8;

    return memcmp(address->bytes, base->bytes, whole) == 0 &&
           (bits % 8 == 0 || (address->bytes[whole] ^ base->bytes[whole]) >> (8 - bits % 8) == 0);
}

void target_set_address(struct target *target, const struct address *address) {
    uint32_t ipv4;
    bool is_ipv4 = address_to_ipv4(address, &ipv4);

    *target = (struct target){.is_address = true, .address = *address, .port = target->port};
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, target->address.bytes + (is_ipv4 ? 12 : 0),
              target->host, sizeof target->host);
}

/* A last label that is a number makes it an address to some resolver or other. */
static bool is_name(struct span name) {
    struct span label = name;
    uint64_t number;

    if (name.len == 0 || span_ends(name, ".") || memchr(name.ptr, ':', name.len)) {
        return false;
    }
    while (span_split(&name, '.', &label)) {
        if (label.len == 0 || label.len > LABEL_MAX || span_starts(label, "-")) {
            return false;
        }
    }
    unsigned base = span_skip(&label, "0x") ? 16 : 10;
    return !span_number(label, base, &number);
}

bool target_set_host(struct target *target, struct span host) {
    struct target named = {.port = target->port};
    struct address address;
    struct in_addr ipv4;

    bool in_brackets = span_ends(host, "]") && span_skip(&host, "[");
    host.len -= in_brackets || span_ends(host, ".");
    if (host.len > NETWORK_NAME_MAX) {
        return false;
    }
    for (size_t i = 0; i < host.len; i++) {
        unsigned char c = (unsigned char)host.ptr[i];
        if (!(isascii(c) && isalnum(c)) && (c == '\0' || !strchr("-_.:", c))) {
            return false;
        }
        named.host[i] = (char)tolower(c);
    }
    if (inet_pton(AF_INET6, named.host, address.bytes) == 1) {
        target_set_address(&named, &address);
    } else if (!in_brackets && inet_aton(named.host, &ipv4)) {
        address = address_of_ipv4(ntohl(ipv4.s_addr));
        target_set_address(&named, &address);
    } else if (in_brackets || !is_name(span_of(named.host))) {
        return false;
    }
    *target = named;
    return true;
}

bool target_parse_port(struct span text, uint16_t *out) {
    uint64_t port;

    if (!span_number(text, 10, &port) || port == 0 || port > UINT16_MAX) {
        return false;
    }
    *out = (uint16_t)port;
    return true;
}

bool target_parse(struct span text, uint16_t usual_port, struct target *out) {
    struct target target = {.port = usual_port};
    const char *colon = span_ends(text, "]") ? NULL : memrchr(text.ptr, ':', text.len);
    struct span host = colon ? span_head(text, (size_t)(colon - text.ptr)) : text;

    if ((colon && !target_parse_port(span_after(text, host.len + 1), &target.port)) ||
        target.port == 0 || (!span_starts(host, "[") && memchr(host.ptr, ':', host.len)) ||
        !target_set_host(&target, host)) {
        return false;
    }
    *out = target;
    return true;
}

bool target_equal(const struct target *a, const struct target *b) {
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

bool target_is_host_itself(const struct target *target) {
    return strcmp(target->host, TARGET_HOST_ITSELF) == 0;
}

const char *target_text(char out[TARGET_TEXT_SIZE], const struct target *target) {
    bool is_ipv6 = strchr(target->host, ':');

    snprintf(out, TARGET_TEXT_SIZE, "%s%s%s:%u", is_ipv6 ? "[" : "", target->host,
             is_ipv6 ? "]" : "", target->port);
    return out;
}
