#include "wire/network.h"

bool line_opening_code(struct codec *c, struct line_opening *m) {
    codec_u32(c, &m->address);
    return codec_u32(c, &m->port) && m->port <= UINT16_MAX;
}

bool naming_code(struct codec *c, struct naming *m) {
    codec_u32(c, &m->address);
    return codec_text(c, &m->name);
}

bool routing_code(struct codec *c, struct routing *m) {
    codec_bool(c, &m->addresses);
    if (!codec_u32(c, &m->port_count) || m->port_count > ROUTING_PORTS_MAX) {
        return false;
    }
    for (uint32_t i = 0; i < m->port_count; i++) {
        codec_u32(c, &m->ports[i]);
    }
    return !c->failed;
}
