#include "gate/names.h"

#include "core/mem.h"

void names_drop(struct names *names) {
    for (size_t i = 0; names->by_address && i < GUEST_NAMES_MAX; i++) {
        free(names->by_address[i]);
    }
    free(names->by_address);
}

bool names_learn(struct names *names, const struct naming *naming) {
    uint32_t index = naming->address - GUEST_NAMES_ADDRESS;

    if (index >= GUEST_NAMES_MAX || strlen(naming->name) > NETWORK_NAME_MAX) {
        return false;
    }
    if (!names->by_address) {
        names->by_address = xcalloc(GUEST_NAMES_MAX, sizeof *names->by_address);
    }
    free(names->by_address[index]);
    names->by_address[index] = xstrdup(naming->name);
    return true;
}

bool names_find(const struct names *names, const struct line_opening *opening, struct target *out) {
    uint32_t index = opening->address - GUEST_NAMES_ADDRESS;
    struct address address = address_of_ipv4(opening->address);

    if (opening->port == 0 || opening->port > UINT16_MAX) {
        return false;
    }
    out->port = (uint16_t)opening->port;
    if (index >= GUEST_NAMES_MAX) {
        target_set_address(out, &address);
        return true;
    }
    return names->by_address && names->by_address[index] &&
           target_set_host(out, span_of(names->by_address[index]));
}
