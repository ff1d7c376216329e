#include "island.h"

#include <poll.h>

#include "core/fd.h"
#include "core/file.h"
#include "unit.h"

#define DNS_HEADER_SIZE 12
#define DNS_TYPE_A 1
#define DNS_NO_SUCH_NAME 3

struct island island;

static int name_server = -1;

int island_open(void **state __attribute__((unused))) {
    struct sockaddr_in address = {AF_INET, htons(53), {htonl(INADDR_LOOPBACK)}};

    if (!getenv("HUTCH_TEST_ISLAND")) {
        fail_msg("run this through tests/unit/island");
    }
    name_server = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(name_server, (struct sockaddr *)&address, sizeof address), 0);
    island = (struct island){0};
    return uv_loop_init(&island.loop);
}

int island_close(void **state __attribute__((unused))) {
    fd_drop(&name_server);
    strv_drop(&island.questions);
    uv_run(&island.loop, UV_RUN_NOWAIT);
    return uv_loop_close(&island.loop);
}

/* Turns a query into its reply. False if there is to be none. */
static bool answer(struct buf *packet) {
    static const struct span record = BYTES("\xc0\x0c\0\1\0\1\0\0\0\0\0\4\xcb\0\x71\x09");
    SCOPED(buf) struct buf name = BUF_INIT(KIB);
    const char *label = packet->ptr + DNS_HEADER_SIZE;

    for (; *label; label += 1 + *label) {
        buf_printf(&name, "%s%.*s", name.len ? "." : "", *label, label + 1);
    }
    bool is_ipv4 = label[2] == DNS_TYPE_A;
    bool is_known =
        span_starts(buf_span(&name), "known") || span_ends(buf_span(&name), ".corp.test");
    if (is_ipv4) {
        strv_add(&island.questions, buf_text(&name));
    }
    packet->ptr[2] = (char)0x81;
    packet->ptr[3] = (char)(0x80 | (is_known ? 0 : DNS_NO_SUCH_NAME));
    if (is_known && is_ipv4) {
        packet->ptr[7] = 1;
        buf_add(packet, record);
    }
    return !span_starts(buf_span(&name), "slow");
}

void island_turn(void) {
    SCOPED(buf) struct buf packet = BUF_INIT(2 * KIB);
    struct sockaddr from;
    socklen_t len = sizeof from;

    uv_run(&island.loop, UV_RUN_NOWAIT);
    if (poll(&(struct pollfd){name_server, POLLIN}, 1, 1) == 1) {
        ssize_t got = recvfrom(name_server, buf_reserve(&packet, KIB), KIB, 0, &from, &len);
        assert_true(got > DNS_HEADER_SIZE);
        buf_commit(&packet, (size_t)got);
        if (answer(&packet)) {
            sendto(name_server, packet.ptr, packet.len, 0, &from, len);
        }
    }
}

static void expire(uv_handle_t *handle, void *context __attribute__((unused))) {
    if (handle->type == UV_TIMER && uv_is_active(handle)) {
        uv_timer_t *timer = (uv_timer_t *)handle;
        uv_timer_start(timer, timer->timer_cb, 0, 0);
    }
}

void island_expire_timers(void) {
    uv_walk(&island.loop, expire, NULL);
}

struct target island_target(const char *text) {
    struct target target;

    assert_true(target_parse(span_of(text), 443, &target));
    return target;
}

void island_expect_address(const struct address *got, const char *want) {
    struct target target = {0};

    target_set_address(&target, got);
    assert_string_equal(target.host, want);
}

size_t island_count_entries(const char *folder) {
    SCOPED(dir) DIR *dir = opendir(folder);
    size_t count = 0;

    while (dir && dir_next(dir)) {
        count++;
    }
    return count;
}
