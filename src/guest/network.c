#include "guest/network.h"

#include <ctype.h>
#include <sys/epoll.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/mem.h"
#include "guest/visit.h"

#define NOT_PROXIED "localhost,127.0.0.1,::1,0.0.0.0,hutch"

/* What lines must leave: the doors, a socket for each of the keeper's 128 operations, and a few. */
#define DESCRIPTORS_KEPT (DOORS_MAX + 128 + 32)

#define SHORTAGE_PAUSE_MS 100

static void send_frame(void *owner, const struct frame *frame) {
    struct network *network = owner;
    network->send(network->owner, frame);
}

static void on_line(void *owner, struct line *line, const struct line_opening *opening) {
    visit_begin(((struct network *)owner)->visits, line, opening->port);
}

static void on_answer(void *owner, struct naming naming, bool is_new) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct network *network = owner;

    if (is_new) {
        naming_code(ENCODE_TO(&body), &naming);
        send_frame(network, &(struct frame){FRAME_NOTICE, TRUNK_CHANNEL, buf_span(&body)});
    }
    catcher_cover(&network->catcher, naming.address);
}

/* Returns how many lines there are descriptors for. */
static size_t claim_descriptors(struct rlimit *usual) {
    const rlim_t wanted = TRUNK_LINES_MAX + DESCRIPTORS_KEPT;

    getrlimit(RLIMIT_NOFILE, usual);
    rlim_t count = MIN(wanted, usual->rlim_max);
    if (count > usual->rlim_cur &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, usual->rlim_max}) < 0) {
        count = usual->rlim_cur;
    }
    /* Once there is a second thread, each growth of the table stalls us for milliseconds. */
    fd_drop(&(int){fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, (int)count - 1)});
    return count - MIN(DESCRIPTORS_KEPT, count * 3 / 4);
}

int network_start(struct network *network, struct err *e) {
    static const struct trunk_ops ops = {send_frame, on_line};

    catcher_init(&network->catcher, &network->doors);
    if (trunk_init(&network->trunk, TRUNK_GUEST, &ops, network, e) < 0 ||
        doors_init(&network->doors, e) < 0) {
        return e->code;
    }
    network->trunk.lines_max = claim_descriptors(&network->usual_descriptors);
    network->resolver = (struct resolver){on_answer, network, .fd = -1};
    network->visits = epoll_create1(EPOLL_CLOEXEC);
    return network->visits < 0 ? err_sys(e, "prepare for published ports") : 0;
}

int network_open_doors(struct network *network, const struct guest_setup *setup, struct err *e) {
    const struct line_opening proxy = {GUEST_GATE_ADDRESS, PROXY_PORT};

    if (doors_open(&network->doors, DOOR_PROXY, proxy, e) < 0) {
        return e->code;
    }
    network->names_resolve = resolver_start(&network->resolver, setup);
    return 0;
}

/* Programs disagree on which spelling counts, and Python reads any. */
static void set_in_both_cases(struct strv *env, const char *name, const char *value) {
    SCOPED(mem) char *upper = xstrdup(name);
    struct strv others = {0};

    for (size_t i = 0; i < env->count; i++) {
        const char *item = env->items[i];
        if (!span_is_nocase((struct span){item, strcspn(item, "=")}, name)) {
            strv_add(&others, item);
        }
    }
    strv_drop(env);
    *env = others;
    for (char *c = upper; *c; c++) {
        *c = (char)toupper(*c);
    }
    if (value) {
        strv_setenv(env, name, value);
        strv_setenv(env, upper, value);
    }
}

/* Java reads no proxy variable. It gets these only as a last resort, since it prints them. */
static void tell_java(struct strv *env) {
    const char *others = strv_getenv(env, "JAVA_TOOL_OPTIONS");
    SCOPED(mem)
    char *options = xasprintf("%s%s-Dhttp.proxyHost=" GUEST_GATE_HOST " -Dhttp.proxyPort=%d "
                              "-Dhttps.proxyHost=" GUEST_GATE_HOST " -Dhttps.proxyPort=%d",
                              others ? others : "", others ? " " : "", PROXY_PORT, PROXY_PORT);

    strv_setenv(env, "JAVA_TOOL_OPTIONS", options);
}

void network_export(const struct network *network, struct strv *env) {
    SCOPED(mem) char *url = xasprintf("http://" GUEST_GATE_HOST ":%d", PROXY_PORT);

    set_in_both_cases(env, "http_proxy", url);
    set_in_both_cases(env, "https_proxy", url);
    /* The port speaks SOCKS too, but on seeing socks5:// httpx fails for want of a module. */
    set_in_both_cases(env, "all_proxy", url);
    set_in_both_cases(env, "ftp_proxy", NULL);
    set_in_both_cases(env, "no_proxy", NOT_PROXIED);
    strv_putenv(env, "NODE_USE_ENV_PROXY=1");
    if (!network->names_resolve) {
        tell_java(env);
    }
}

bool network_take(struct network *network, const struct frame *frame) {
    struct routing routing = {0};

    if (frame->channel > TRUNK_CHANNEL) {
        return trunk_take(&network->trunk, frame);
    }
    if (frame->type != FRAME_CONTROL || !routing_code(DECODE_FROM(frame->body), &routing)) {
        return false;
    }
    catcher_widen(&network->catcher, &routing);
    return true;
}

int network_watch(const struct network *network, size_t backlog,
                  struct pollfd polled[NETWORK_POLLED]) {
    bool may_send = backlog < TRUNK_QUEUE_ENOUGH;
    int pause_ms = clock_poll_timeout(network->doors_shut_until_ms);
    bool may_admit = may_send && pause_ms == 0 && !trunk_is_full(&network->trunk);

    polled[NETWORK_TRUNK] = (struct pollfd){may_send ? network->trunk.epoll : -1, POLLIN, 0};
    polled[NETWORK_DOORS] = (struct pollfd){may_admit ? network->doors.epoll : -1, POLLIN, 0};
    polled[NETWORK_VISITS] = (struct pollfd){network->visits, POLLIN, 0};
    polled[NETWORK_RESOLVER] = (struct pollfd){may_send ? network->resolver.fd : -1, POLLIN, 0};
    return pause_ms > 0 ? pause_ms : -1;
}

void network_serve(struct network *network, const struct pollfd polled[NETWORK_POLLED]) {
    if (polled[NETWORK_RESOLVER].revents) {
        resolver_serve(&network->resolver);
    }
    if (polled[NETWORK_VISITS].revents) {
        visits_proceed(network->visits);
    }
    if (polled[NETWORK_DOORS].revents) {
        if (!doors_admit(&network->doors, &network->trunk)) {
            network->doors_shut_until_ms = clock_now_ms() + SHORTAGE_PAUSE_MS;
        }
        trunk_settle(&network->trunk); /* so that what the newcomers have sent is read at once */
    }
    if (polled[NETWORK_TRUNK].revents || polled[NETWORK_DOORS].revents) {
        trunk_serve(&network->trunk);
    }
    trunk_settle(&network->trunk);
}
