#include "gate/dial.h"

#include "core/mem.h"
#include "gate/dial_race.h"
#include "gate/dial_tunnel.h"
#include "gate/lookup.h"

#define HTTP_PORT 80

/* One of the company's proxies. A bad URL fails only the dials that would need it. */
struct route {
    bool is_set;
    struct upstream upstream;
    struct err failure;
};

struct dialer {
    uv_loop_t *loop;
    const struct policy *policy;
    struct route http, https;
    const char *bypass;
    struct lookups *lookups;
};

/* At any time it waits for one of `lookup`, `race` and `tunnel`. */
struct dial {
    struct dialer *dialer;
    struct target target;
    bool is_http;
    const struct route *route; /* NULL if the way is direct */
    bool is_with_proxy;        /* the target has passed, and what fails now is the proxy */

    uv_timer_t timer;
    struct lookup lookup;
    struct race *race;
    struct tunnel *tunnel;

    void (*done)(void *context, const struct dial_result *result);
    void *context;
};

static void on_closed(uv_handle_t *timer) {
    free(timer->data);
}

void dial_cancel(struct dial *dial) {
    lookup_cancel(dial->dialer->lookups, &dial->lookup);
    if (dial->race) {
        race_cancel(dial->race);
    }
    if (dial->tunnel) {
        tunnel_cancel(dial->tunnel);
    }
    uv_close((uv_handle_t *)&dial->timer, on_closed);
}

static void finish(struct dial *dial, const struct dial_result *result) {
    dial_cancel(dial);
    dial->done(dial->context, result);
}

static void fail(struct dial *dial, const struct err *failure) {
    struct dial_result result = {.fd = -1, .failure = *failure};

    if (dial->is_with_proxy) {
        err_wrap(&result.failure, "the proxy %s", TARGET_TEXT(&dial->route->upstream.proxy));
    }
    finish(dial, &result);
}

static void fail_to_connect(struct dial *dial, int code) {
    struct err e;

    if (code == -ECONNREFUSED) {
        err_set(&e, code, "connection refused; nothing listens on that port");
    } else if (code == -ENETUNREACH || code == -EHOSTUNREACH || code == -EAFNOSUPPORT) {
        err_set(&e, code, "the host machine has no route to it");
    } else {
        err_set(&e, code, "cannot connect: %s", strerror(-code));
    }
    fail(dial, &e);
}

static void on_timeout(uv_timer_t *timer) {
    struct dial *dial = timer->data;
    struct err e;

    err_set(&e, -ETIMEDOUT, "no answer%s in %d seconds",
            dial->lookup.is_waiting ? " from a name server" : "", DIAL_PATIENCE_MS / 1000);
    fail(dial, &e);
}

static void on_tunnel(void *context, int fd, const struct err *failure) {
    struct dial *dial = context;

    dial->tunnel = NULL;
    if (fd < 0) {
        fail(dial, failure);
    } else {
        finish(dial, &(struct dial_result){.fd = fd, .address = dial->target.address});
    }
}

static void on_connected(void *context, int fd, const struct address *winner) {
    struct dial *dial = context;
    struct err e;

    dial->race = NULL;
    if (fd < 0) {
        fail_to_connect(dial, fd);
    } else if (!dial->is_with_proxy) {
        finish(dial, &(struct dial_result){.fd = fd, .address = *winner});
    } else if (dial->is_http) {
        finish(dial,
               &(struct dial_result){.fd = fd,
                                     .address = dial->target.address,
                                     .to_proxy = true,
                                     .proxy_authorization = dial->route->upstream.authorization});
    } else if (tunnel_start(dial->dialer->loop, fd, &dial->route->upstream, &dial->target,
                            on_tunnel, dial, &dial->tunnel, &e) < 0) {
        fail(dial, &e);
    }
}

/* Borrows `target`. `done` may be called from here. */
static void resolve(struct dial *dial, const struct target *target,
                    void (*done)(void *, const struct addresses *, const struct err *)) {
    if (target->is_address) {
        done(dial, &(struct addresses){1, {target->address}}, NULL);
    } else if (target_is_host_itself(target)) {
        done(dial, &(struct addresses){2, {address_of_ipv4(INADDR_LOOPBACK), {{[15] = 1}}}}, NULL);
    } else {
        dial->lookup = (struct lookup){.name = target->host, .done = done, .context = dial};
        lookup_start(dial->dialer->lookups, &dial->lookup);
    }
}

/* The user chose the proxy, so the policy has no say about its address. */
static void on_proxy_found(void *context, const struct addresses *found,
                           const struct err *failure) {
    struct dial *dial = context;

    if (found) {
        dial->race = race_start(dial->dialer->loop, found, dial->route->upstream.proxy.port,
                                on_connected, dial);
    } else {
        fail(dial, failure);
    }
}

static void go_through_proxy(struct dial *dial) {
    if (dial->route->failure.code < 0) {
        fail(dial, &dial->route->failure);
        return;
    }
    dial->is_with_proxy = true;
    uv_timer_start(&dial->timer, on_timeout, DIAL_PATIENCE_MS, 0);
    resolve(dial, &dial->route->upstream.proxy, on_proxy_found);
}

/* Returns a verdict, or a negative errno. The kernel is asked only where its answer matters. */
static int judge(const struct dial *dial, const struct address *address) {
    const struct policy *policy = dial->dialer->policy;
    enum verdict if_foreign = policy_judge_address(policy, &dial->target, address, false);
    enum verdict if_own = policy_judge_address(policy, &dial->target, address, true);

    if (if_foreign != VERDICT_ALLOWED || if_own == VERDICT_ALLOWED) {
        return (int)if_foreign;
    }
    int is_own = address_is_own(address);
    return is_own < 0 ? is_own : (int)(is_own ? if_own : if_foreign);
}

static void on_target_found(void *context, const struct addresses *found,
                            const struct err *failure) {
    struct dial *dial = context;
    struct dial_result refusal = {.fd = -1};
    struct addresses passed = {0};

    if (!found && !dial->route) {
        fail(dial, failure);
        return;
    }
    for (size_t i = 0; found && i < found->count; i++) {
        int verdict = judge(dial, &found->items[i]);
        if (verdict < 0) {
            fail_to_connect(dial, verdict);
            return;
        }
        if (verdict == VERDICT_ALLOWED) {
            passed.items[passed.count++] = found->items[i];
        } else if (refusal.verdict == VERDICT_ALLOWED) {
            refusal.verdict = (enum verdict)verdict;
            refusal.address = found->items[i];
        }
    }
    /* Which address a proxy will take is not ours to choose, so all must pass. */
    if (passed.count > 0 && (!dial->route || address_is_loopback(&passed.items[0]))) {
        uv_timer_start(&dial->timer, on_timeout, DIAL_PATIENCE_MS, 0);
        dial->race = race_start(dial->dialer->loop, &passed, dial->target.port, on_connected, dial);
    } else if (refusal.verdict != VERDICT_ALLOWED) {
        finish(dial, &refusal);
    } else {
        go_through_proxy(dial);
    }
}

/* Behind a proxy, questions about outside names often go unanswered. */
static void on_lookup_overdue(uv_timer_t *timer) {
    struct dial *dial = timer->data;

    lookup_cancel(dial->dialer->lookups, &dial->lookup);
    go_through_proxy(dial);
}

static void on_started(uv_timer_t *timer) {
    struct dial *dial = timer->data;

    if (dial->route) {
        uv_timer_start(timer, on_lookup_overdue, DIAL_PROXIED_LOOKUP_MS, 0);
    } else {
        uv_timer_start(timer, on_timeout, DIAL_PATIENCE_MS, 0);
    }
    resolve(dial, &dial->target, on_target_found);
}

/* To the proxy, a name under localhost would mean its own machine. */
static const struct route *choose_route(const struct dialer *dialer, const struct target *target,
                                        bool is_http) {
    const struct route *route =
        is_http || target->port == HTTP_PORT ? &dialer->http : &dialer->https;
    bool is_direct = !route->is_set || upstream_is_bypassed("localhost", target) ||
                     upstream_is_bypassed(dialer->bypass, target);

    return is_direct ? NULL : route;
}

struct dial *dial_start(struct dialer *dialer, const struct target *target, bool is_http,
                        void (*done)(void *context, const struct dial_result *result),
                        void *context) {
    struct dial *dial = xcalloc(1, sizeof *dial);

    *dial = (struct dial){
        .dialer = dialer,
        .target = *target,
        .is_http = is_http,
        .route = choose_route(dialer, target, is_http),
        .done = done,
        .context = context,
    };
    uv_timer_init(dialer->loop, &dial->timer);
    dial->timer.data = dial;
    uv_timer_start(&dial->timer, on_started, 0, 0);
    return dial;
}

static void route_init(struct route *route, const char *url) {
    route->is_set = url && *url;
    if (route->is_set) {
        upstream_parse(url, &route->upstream, &route->failure);
    }
}

struct dialer *dialer_new(uv_loop_t *loop, const struct policy *policy,
                          const struct proxy_spec *proxy) {
    struct dialer *dialer = xcalloc(1, sizeof *dialer);

    dialer->loop = loop;
    dialer->policy = policy;
    route_init(&dialer->http, proxy->http);
    route_init(&dialer->https, proxy->https);
    dialer->bypass = proxy->bypass ? proxy->bypass : "";
    dialer->lookups = lookups_new(loop);
    return dialer;
}

void dialer_free(struct dialer *dialer) {
    if (dialer) {
        lookups_free(dialer->lookups);
        upstream_drop(&dialer->http.upstream);
        upstream_drop(&dialer->https.upstream);
        free(dialer);
    }
}
