#include "guest/catcher.h"

#include "guest/loopback.h"
#include "guest/redirect.h"

void catcher_init(struct catcher *catcher, struct doors *doors) {
    *catcher = (struct catcher){doors, .ports = {80, 443}, .port_count = 2};
    if (loopback_is_alone()) {
        loopback_add_address(GUEST_GATE_ADDRESS);
    } else {
        catcher->way = CATCHER_LISTENS;
    }
}

static bool redirects(struct catcher *catcher) {
    const struct line_opening listener = {GUEST_GATE_ADDRESS, REDIRECT_PORT};
    struct err ignored;

    if (catcher->way == CATCHER_UNDECIDED) {
        bool works = doors_open(catcher->doors, DOOR_REDIRECT, listener, &ignored) == 0 &&
                     redirect_install(listener);
        catcher->way = works ? CATCHER_REDIRECTS : CATCHER_LISTENS;
    }
    return catcher->way == CATCHER_REDIRECTS;
}

void catcher_cover(struct catcher *catcher, uint32_t address) {
    struct err ignored; /* a server inside may have the port */

    for (size_t i = 0; !redirects(catcher) && i < catcher->port_count; i++) {
        doors_open(catcher->doors, DOOR_NAME, (struct line_opening){address, catcher->ports[i]},
                   &ignored);
    }
}

static bool add_port(struct catcher *catcher, uint32_t port) {
    for (size_t i = 0; i < catcher->port_count; i++) {
        if (catcher->ports[i] == port) {
            return false;
        }
    }
    if (port == 0 || port > UINT16_MAX || catcher->port_count == COUNT(catcher->ports)) {
        return false;
    }
    catcher->ports[catcher->port_count++] = port;
    return true;
}

/* A program may remember an address, and not ask for it again. */
static void cover_again(struct catcher *catcher) {
    const struct doors before = *catcher->doors;

    for (size_t i = 0; i < before.count; i++) {
        if (before.items[i].kind == DOOR_NAME) {
            catcher_cover(catcher, before.items[i].at.address);
        }
    }
}

void catcher_widen(struct catcher *catcher, const struct routing *routing) {
    bool has_more_ports = false;

    for (uint32_t i = 0; i < routing->port_count; i++) {
        has_more_ports |= add_port(catcher, routing->ports[i]);
    }
    if (has_more_ports) {
        cover_again(catcher);
    }
    /* With the route alone, a connection to anywhere would reach a server inside. */
    if (routing->addresses && !catcher->routes_everything && redirects(catcher)) {
        catcher->routes_everything = loopback_route_everything();
    }
}
