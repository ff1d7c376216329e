/*
 * spec.h - the network that a client asks for, as data. Texts are borrowed, and "" means none.
 */
#pragma once

#include "wire/codec.h"

enum network_mode {
    NETWORK_ASK,  /* what the rules allow; the rest is asked about, or refused */
    NETWORK_NONE, /* nothing, whatever the rules say */
    NETWORK_OPEN, /* what the rules allow, and every public address */

    /* The sandbox has a network of its own, which is its owner's to limit. The gate lets nothing
     * out. */
    NETWORK_EXTERNAL,
};

/* One name may be here many times, with the same placeholder and other hosts. */
struct secret_spec {
    const char *name;
    const char *placeholder; /* what the sandbox has in its place */
    const char *value;       /* printable ASCII */
    const char *hosts;       /* as in rule.h */
};

struct port_spec {
    uint32_t host_port; /* 0 for any that is free */
    uint32_t port;
};

/* A company's proxy, by the scheme of what is asked for: http://[USER:PASSWORD@]HOST[:PORT]. */
struct proxy_spec {
    const char *http, *https;
    const char *bypass; /* as NO_PROXY */
};

#define GATE_SECRETS_MAX 64
#define GATE_PORTS_MAX 64

struct gate_spec {
    uint32_t mode;
    bool is_setting_up;       /* open, whatever the mode, until GATE_END_SETUP */
    bool has_cluster_network; /* a pod is left in its cluster's network; only for a client to tell
                                 of */
    const char *folder;       /* the real path of the project, mounted or not, to be found by */
    struct strv rules;        /* as in rule.h; the one member that is owned */
    uint32_t secret_count, port_count;
    struct secret_spec secrets[GATE_SECRETS_MAX];
    struct port_spec ports[GATE_PORTS_MAX];
    struct proxy_spec proxy;
    const char *ca_file; /* PEM: authorities to believe beside the system's */
};

bool gate_spec_code(struct codec *c, struct gate_spec *m);
