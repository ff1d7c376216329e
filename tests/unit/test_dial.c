#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>

#include "core/fd.h"
#include "core/mem.h"
#include "gate/dial.h"
#include "gate/dial_address.h"
#include "island.h"
#include "unit.h"

#define PROXY "http://al:se%40cret@proxy.test:3128"
#define CREDENTIALS "Basic YWw6c2VAY3JldA=="
#define BEHIND(url) ((struct proxy_spec){url, url, ""})
#define DIRECT BEHIND("")

/* One dial, with a dialer of its own. */
struct call {
    struct policy policy;
    struct proxy_spec proxy;
    struct dialer *dialer;
    struct dial *dial; /* NULL once it is done */
    struct dial_result result;
};

static void on_done(void *context, const struct dial_result *result) {
    struct call *call = context;

    assert_non_null(call->dial);
    call->dial = NULL;
    call->result = *result;
}

static struct call *start(const char *text, const char *rule_text, struct proxy_spec proxy,
                          bool is_http) {
    struct call *call = xcalloc(1, sizeof *call);
    struct target target = island_target(text);
    struct rule rule;
    struct err e;

    *call = (struct call){.policy.mode = NETWORK_OPEN, .proxy = proxy, .result.fd = -1};
    if (*rule_text) {
        assert_int_equal(rule_parse(span_of(rule_text), &rule, &e), 0);
        policy_add(&call->policy, &rule);
    }
    call->dialer = dialer_new(&island.loop, &call->policy, &call->proxy);
    call->dial = dial_start(call->dialer, &target, is_http, on_done, call);
    return call;
}

static void call_drop(struct call **call) {
    if ((*call)->dial) {
        dial_cancel((*call)->dial);
    }
    fd_drop(&(*call)->result.fd);
    dialer_free((*call)->dialer);
    policy_drop(&(*call)->policy);
    free(*call);
}

static const struct dial_result *await(struct call *call) {
    while (call->dial) {
        island_turn();
    }
    return &call->result;
}

static void expect_connection(struct call *call, const char *address) {
    assert_string_equal(await(call)->failure.msg, "");
    assert_true(fcntl(call->result.fd, F_GETFL) > 0);
    assert_true(fcntl(call->result.fd, F_GETFL) & O_NONBLOCK);
    island_expect_address(&call->result.address, address);
}

static void expect_failure(struct call *call, const char *start_of_message) {
    const struct dial_result *result = await(call);

    assert_true(result->fd == -1 && result->verdict == VERDICT_ALLOWED && result->failure.code < 0);
    expect_bytes("failure", span_head(span_of(result->failure.msg), strlen(start_of_message)),
                 span_of(start_of_message));
}

/* It has room for one connection that is not accepted, and then ignores all others. */
static int listen_at(const char *host, uint16_t port) {
    struct sockaddr_in ipv4 = {AF_INET, htons(port)};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(port)};
    bool is_ipv6 = inet_pton(AF_INET6, host, &ipv6.sin6_addr) == 1;
    int fd = socket(is_ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    inet_pton(AF_INET, host, &ipv4.sin_addr);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(is_ipv6 ? bind(fd, (struct sockaddr *)&ipv6, sizeof ipv6)
                             : bind(fd, (struct sockaddr *)&ipv4, sizeof ipv4),
                     0);
    assert_int_equal(listen(fd, 0), 0);
    return fd;
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){fd, POLLIN}, 1, 0) == 1;
}

static void await_readable(int fd) {
    while (!is_readable(fd)) {
        island_turn();
    }
}

/* Returns the proxy's end, once it has had the request for a tunnel to `target`. */
static int expect_request(int listener, const char *target) {
    SCOPED(buf) struct buf request = BUF_INIT(KIB);
    SCOPED(mem)
    char *want =
        xasprintf("CONNECT %s HTTP/1.1\r\nHost: %s\r\nProxy-Authorization: " CREDENTIALS "\r\n\r\n",
                  target, target);

    await_readable(listener);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    await_readable(fd);
    fd_read(fd, &request, KIB);
    expect_text(target, &request, want);
    return fd;
}

static void expect_tunnel(struct call *call, int listener, const char *target) {
    SCOPED(fd) int proxy = expect_request(listener, target);

    fd_write_all(proxy, span_of("HTTP/1.1 200 OK\r\n\r\n"));
    expect_connection(call, "::");
}

TEST(only_an_address_that_passes_is_connected_to) {
    static const struct {
        const char *target, *rule, *address;
        enum verdict verdict;
    } rows[] = {
        {"example.com", "", "203.0.113.1"},
        {"203.0.113.5", "", "203.0.113.5"},
        {"mixed.test", "", "203.0.113.1"},
        {"two.test", "!203.0.113.1", "203.0.113.2"},
        {"loop.test", "127.0.0.1", "127.0.0.1"},
        {"own.test", "198.51.100.1", "198.51.100.1"},
        {TARGET_HOST_ITSELF, "", "127.0.0.1"},
        {"loop.test", "loop.test", "127.0.0.1", VERDICT_PRIVATE},
        {"private.test", "", "10.1.2.3", VERDICT_PRIVATE},
        {"own.test", "", "198.51.100.1", VERDICT_PRIVATE},
        {"198.51.100.2", "", "198.51.100.2", VERDICT_PRIVATE},
        {"example.com", "!203.0.113.0/24", "203.0.113.1", VERDICT_DENIED},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(fd) int listener = listen_at("0.0.0.0", 443);
        SCOPED(call) struct call *call = start(rows[i].target, rows[i].rule, DIRECT, false);
        expect_number(rows[i].target, await(call)->verdict, rows[i].verdict);
        island_expect_address(&call->result.address, rows[i].address);
        assert_int_equal(call->result.fd >= 0, rows[i].verdict == VERDICT_ALLOWED);
        assert_int_equal(is_readable(listener), rows[i].verdict == VERDICT_ALLOWED);
    }
    assert_int_equal(island.questions.count, 0);
}

TEST(the_host_is_known_by_its_ipv6_addresses_too) {
    if (access("/proc/net/if_inet6", F_OK) < 0) {
        skip();
    }
    SCOPED(fd) int listener = listen_at("::1", 443);
    SCOPED(call) struct call *itself = start(TARGET_HOST_ITSELF, "", DIRECT, false);
    SCOPED(call) struct call *own = start("[2001:db8::1]", "", DIRECT, false);

    expect_connection(itself, "::1");
    assert_true(is_readable(listener));
    assert_int_equal(await(own)->verdict, VERDICT_PRIVATE);
}

TEST(an_address_that_cannot_be_probed_is_not_taken_for_foreign) {
    struct target own = island_target("198.51.100.1");
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    int r = address_is_own(&own.address);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(r, -EMFILE);
}

TEST(a_silent_address_gives_way_to_the_next) {
    SCOPED(fd) int full = listen_at("203.0.113.1", 443);
    SCOPED(fd) int open = listen_at("203.0.113.2", 443);
    SCOPED(call) struct call *filler = start("203.0.113.1", "", DIRECT, false);

    expect_connection(filler, "203.0.113.1");
    SCOPED(call) struct call *call = start("two.test", "", DIRECT, false);
    expect_connection(call, "203.0.113.2");
    assert_true(is_readable(full) && is_readable(open));

    SCOPED(call) struct call *hopeless = start("203.0.113.1", "", DIRECT, false);
    island_turn();
    island_expire_timers();
    expect_failure(hopeless, "no answer in 20 seconds");
}

TEST(failures_are_told_in_plain_words) {
    static const char *const rows[][3] = {
        {"two.test", "", "connection refused"},
        {"192.0.2.1", "", "the host machine has no route to it"},
        {"missing.test", "", "no such name is known"},
        {"example.com", PROXY, "the proxy proxy.test:3128: connection refused"},
        {"example.com", "missing.test", "the proxy missing.test:1080: no such name"},
        {"example.com", "socks5://proxy.test", "the proxy's URL starts with socks5://"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(call) struct call *call = start(rows[i][0], "", BEHIND(rows[i][1]), false);
        expect_failure(call, rows[i][2]);
    }
    SCOPED(call) struct call *slow = start("slow.test", "", DIRECT, false);
    island_turn();
    island_expire_timers();
    expect_failure(slow, "no answer from a name server");
}

TEST(a_tunnel_starts_at_the_byte_after_the_reply) {
    static const char reply[] = "HTTP/1.1 100 Wait\r\n\r\nHTTP/1.0 200 OK\r\nVia: x\r\n\r\nSSH-2.0";
    static const size_t pieces[] = {1, 7, sizeof reply};
    SCOPED(fd) int listener = listen_at("127.0.0.1", 3128);

    for (size_t i = 0; i < COUNT(pieces); i++) {
        SCOPED(call) struct call *call = start("example.com:22", "", BEHIND(PROXY), false);
        SCOPED(fd) int proxy = expect_request(listener, "example.com:22");
        SCOPED(buf) struct buf rest = BUF_INIT(KIB);
        for (struct span left = span_of(reply); left.len > 0; island_turn()) {
            fd_write_all(proxy, span_shift(&left, pieces[i]));
        }
        fd_drop(&proxy);
        expect_connection(call, "::");
        assert_false(call->result.to_proxy);
        fcntl(call->result.fd, F_SETFL, 0);
        fd_read_all(call->result.fd, &rest);
        expect_text("rest", &rest, "SSH-2.0");
    }
}

TEST(a_proxy_that_gives_no_tunnel_is_named) {
    static const char *const rows[][2] = {
        {"HTTP/1.1 407 No\r\n\r\n", "the proxy proxy.test:3128: it does not accept the user"},
        {"HTTP/1.1 200 OK\r\n", "the proxy proxy.test:3128: it closed the connection"},
        {NULL, "the proxy proxy.test:3128: no answer in"},
    };
    SCOPED(fd) int listener = listen_at("127.0.0.1", 3128);

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(call) struct call *call = start("[2001:db8:1::1]", "", BEHIND(PROXY), false);
        SCOPED(fd) int proxy = expect_request(listener, "[2001:db8:1::1]:443");
        if (rows[i][0]) {
            fd_write_all(proxy, span_of(rows[i][0]));
            fd_drop(&proxy);
        } else {
            island_expire_timers();
        }
        expect_failure(call, rows[i][1]);
    }
}

TEST(a_proxy_gets_unknown_names_but_no_refused_ones) {
    static const char *const refused[] = {"private.test", "mixed.test", "own.test"};
    SCOPED(fd) int listener = listen_at("127.0.0.1", 3128);

    for (size_t i = 0; i < COUNT(refused); i++) {
        SCOPED(call) struct call *call = start(refused[i], "", BEHIND(PROXY), true);
        expect_number(refused[i], await(call)->verdict, VERDICT_PRIVATE);
        assert_false(is_readable(listener));
    }
    SCOPED(call) struct call *missing = start("missing.test", "", BEHIND(PROXY), false);
    expect_tunnel(missing, listener, "missing.test:443");

    SCOPED(call) struct call *slow = start("slow.test", "", BEHIND(PROXY), false);
    island_turn();
    island_expire_timers();
    expect_tunnel(slow, listener, "slow.test:443");
}

TEST(plain_http_and_port_80_go_to_the_proxy_for_http) {
    const struct proxy_spec proxies = {PROXY, "unused.test", ""};
    SCOPED(fd) int listener = listen_at("127.0.0.1", 3128);
    SCOPED(call) struct call *tunnelled = start("example.com:80", "", proxies, false);

    expect_tunnel(tunnelled, listener, "example.com:80");

    SCOPED(call) struct call *plain = start("example.com:8080", "", proxies, true);
    expect_connection(plain, "::");
    assert_true(plain->result.to_proxy);
    assert_string_equal(plain->result.proxy_authorization, CREDENTIALS);
    SCOPED(fd) int untouched = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    assert_false(is_readable(untouched));

    SCOPED(call) struct call *other = start("example.com:8080", "", proxies, false);
    expect_failure(other, "the proxy unused.test");
}

TEST(loopback_and_bypassed_targets_go_direct) {
    static const char *const rows[][2] = {
        {"127.0.0.1", "127.0.0.1"},     {"localhost", "127.0.0.1"},
        {"loop.test", "127.0.0.1"},     {TARGET_HOST_ITSELF, "127.0.0.1"},
        {"example.com", "203.0.113.1"},
    };
    const struct proxy_spec proxies = {PROXY, PROXY, ".com"};

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(fd) int listener = listen_at("0.0.0.0", 443);
        SCOPED(call) struct call *call = start(rows[i][0], "127.0.0.1", proxies, false);
        expect_connection(call, rows[i][1]);
        assert_true(is_readable(listener));
    }
    SCOPED(call) struct call *call = start("app.localhost", "", proxies, false);
    expect_failure(call, "no such name");
}

/* It comes first and uses no name, since the thread of a lookup holds descriptors too. */
TEST(a_dial_cancelled_at_any_turn_leaves_nothing) {
    size_t before = island_count_entries("/proc/self/fd");

    for (int turns = 0; turns < 6; turns++) {
        SCOPED(fd) int listener = listen_at("127.0.0.1", 3128);
        SCOPED(call) struct call *call = start("203.0.113.1", "", BEHIND("127.0.0.1:3128"), false);
        for (int i = 0; i < turns; i++) {
            island_turn();
        }
        assert_true(call->dial && (turns < 5 || is_readable(listener)));
    }
    island_turn();
    assert_int_equal(island_count_entries("/proc/self/fd"), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ISLAND_TEST(a_dial_cancelled_at_any_turn_leaves_nothing),
        ISLAND_TEST(only_an_address_that_passes_is_connected_to),
        ISLAND_TEST(the_host_is_known_by_its_ipv6_addresses_too),
        ISLAND_TEST(an_address_that_cannot_be_probed_is_not_taken_for_foreign),
        ISLAND_TEST(a_silent_address_gives_way_to_the_next),
        ISLAND_TEST(failures_are_told_in_plain_words),
        ISLAND_TEST(a_tunnel_starts_at_the_byte_after_the_reply),
        ISLAND_TEST(a_proxy_that_gives_no_tunnel_is_named),
        ISLAND_TEST(a_proxy_gets_unknown_names_but_no_refused_ones),
        ISLAND_TEST(plain_http_and_port_80_go_to_the_proxy_for_http),
        ISLAND_TEST(loopback_and_bypassed_targets_go_direct),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
