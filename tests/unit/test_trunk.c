#include "unit.h"

#include <sys/socket.h>

#include "core/fd.h"
#include "wire/trunk.h"

#define LINES 8

/* Two trunks, back to back. Each line has a socket pair at either end, whose far side is ours. */
struct end {
    struct trunk trunk;
    struct buf sent;
    int sockets[LINES];
    size_t count;
};

static void send_frame(void *end, const struct frame *frame) {
    assert_true(frame_append(&((struct end *)end)->sent, frame));
}

static int new_socket(struct end *end) {
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair), 0);
    end->sockets[end->count++] = pair[0];
    return pair[1];
}

static void on_line(void *end, struct line *line, const struct line_opening *opening) {
    assert_int_equal(opening->port, 80);
    line_attach(line, new_socket(end));
}

static void turn(struct end ends[2]) {
    struct frame frame;

    for (size_t i = 0; i < 2; i++) {
        while (frame_next(&ends[1 - i].sent, &frame) == 0) {
            assert_true(trunk_take(&ends[i].trunk, &frame));
        }
        trunk_serve(&ends[i].trunk);
        trunk_settle(&ends[i].trunk);
    }
}

static void start(struct end ends[2], size_t lines) {
    static const struct trunk_ops ops = {send_frame, on_line};

    for (size_t i = 0; i < 2; i++) {
        ends[i] = (struct end){.sent = BUF_INIT(8 * MIB)};
        trunk_init(&ends[i].trunk, i ? TRUNK_KEEPER : TRUNK_GUEST, &ops, &ends[i],
                   &(struct err){0});
    }
    while (ends[0].count < lines) {
        trunk_open(&ends[0].trunk, new_socket(&ends[0]), (struct line_opening){.port = 80});
    }
    turn(ends);
}

static void stop(struct end ends[2]) {
    for (struct end *end = ends; end < ends + 2; end++) {
        trunk_drop(&end->trunk);
        buf_drop(&end->sent);
        while (end->count > 0) {
            fd_drop(&end->sockets[--end->count]);
        }
    }
}

static char byte_of(size_t stream, size_t offset) {
    return (char)((offset * 2654435761U >> 11) + stream);
}

static size_t write_some(int fd, size_t stream, size_t offset, size_t len) {
    char bytes[64 * KIB];

    len = MIN(len, sizeof bytes);
    for (size_t i = 0; i < len; i++) {
        bytes[i] = byte_of(stream, offset + i);
    }
    ssize_t put = send(fd, bytes, len, MSG_NOSIGNAL);
    return (size_t)MAX(put, 0);
}

/* False at the end of the stream. */
static bool read_some(int fd, size_t stream, size_t *offset, size_t len) {
    char bytes[64 * KIB];

    ssize_t got = recv(fd, bytes, MIN(len, sizeof bytes), 0);
    for (ssize_t i = 0; i < got; i++) {
        if (bytes[i] != byte_of(stream, (*offset)++)) {
            fail_msg("stream %zu differs at %zu", stream, *offset - 1);
        }
    }
    return got != 0;
}

TEST(streams_arrive_whole_and_end_one_way_at_a_time_in_any_order_of_events) {
    size_t size[2 * LINES], written[2 * LINES] = {0}, taken[2 * LINES] = {0}, open = COUNT(size);
    bool ended[2 * LINES] = {0};
    unsigned seed = 4;
    struct end ends[2];

    start(ends, LINES);
    for (size_t i = 0; i < COUNT(size); i++) {
        size[i] = i % 3 ? (size_t)rand_r(&seed) % (2 * MIB) : i;
    }
    for (size_t step = 0; open > 0 && step < 1000000; step++) {
        size_t i = (size_t)rand_r(&seed) % COUNT(size),
               len = 1 + (size_t)rand_r(&seed) % (64 * KIB);
        int from = ends[i % 2].sockets[i / 2], to = ends[1 - i % 2].sockets[i / 2];
        int action = rand_r(&seed) % 8;
        if (action == 0) {
            turn(ends);
        } else if (action < 5 && written[i] < size[i]) {
            written[i] += write_some(from, i, written[i], MIN(len, size[i] - written[i]));
        } else if (action < 5) {
            shutdown(from, SHUT_WR);
        } else if (!ended[i] && !read_some(to, i, &taken[i], len)) {
            assert_int_equal(taken[i], size[i]);
            ended[i] = true;
            open--;
        }
    }
    turn(ends);
    assert_int_equal(open + ends[0].trunk.line_count + ends[1].trunk.line_count, 0);
    stop(ends);
}

TEST(a_reader_that_stalls_stops_its_own_writer_and_no_other) {
    size_t written[2] = {0}, taken = 0;
    struct end ends[2];

    start(ends, 2);
    for (size_t step = 0; step < 200; step++) {
        for (size_t i = 0; i < 2; i++) {
            written[i] += write_some(ends[0].sockets[i], i, written[i], SIZE_MAX);
        }
        turn(ends);
        read_some(ends[1].sockets[1], 1, &taken, SIZE_MAX);
    }
    assert_in_range(written[0], LINE_WINDOW_MIN, 2 * MIB);
    assert_in_range(taken, 8 * MIB, SIZE_MAX);
    stop(ends);
}

TEST(a_peer_that_breaks_the_rules_is_found_out) {
    static const char plenty[LINE_WINDOW_MIN + 1];
    static const struct {
        const char *name;
        struct frame frame;
        bool want;
    } rows[] = {
        {"a full window", {FRAME_DATA, TRUNK_CHANNEL + 1, {plenty, LINE_WINDOW_MIN}}, true},
        {"past the window", {FRAME_DATA, TRUNK_CHANNEL + 1, {plenty, sizeof plenty}}, false},
        {"late for its line", {FRAME_DATA, TRUNK_CHANNEL + 2, BYTES("x")}, true},
        {"endless credit", {FRAME_CREDIT, TRUNK_CHANNEL + 1, BYTES("\xff\xff\xff\xff")}, false},
        {"credit cut short", {FRAME_CREDIT, TRUNK_CHANNEL + 1, BYTES("\0")}, false},
        {"opened twice", {FRAME_OPEN, TRUNK_CHANNEL + 1, BYTES("\0\0\0\0\0\0\0P")}, false},
        {"one of the keeper's", {FRAME_OPEN, 0xc0000001, BYTES("\0\0\0\0\0\0\0P")}, false},
        {"a client's command", {FRAME_GATE, TRUNK_CHANNEL + 1, BYTES("")}, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct end ends[2];
        start(ends, 1);
        expect_number(rows[i].name, trunk_take(&ends[1].trunk, &rows[i].frame), rows[i].want);
        stop(ends);
    }
}

TEST(a_line_past_the_limit_is_closed_at_once) {
    struct end ends[2];

    start(ends, 1);
    ends[1].trunk.lines_max = 1;
    trunk_open(&ends[0].trunk, new_socket(&ends[0]), (struct line_opening){.port = 80});
    turn(ends);
    turn(ends);
    assert_false(read_some(ends[0].sockets[1], 0, &(size_t){0}, 1));
    assert_true(read_some(ends[0].sockets[0], 0, &(size_t){0}, 1));
    assert_int_equal(ends[0].trunk.line_count, 1);
    stop(ends);
}

TEST(a_line_that_the_peer_has_just_closed_makes_room) {
    const struct frame closing = {FRAME_CLOSE, TRUNK_CHANNEL + 1, BYTES("")};
    const struct frame opening = {FRAME_OPEN, TRUNK_CHANNEL + 2, BYTES("\0\0\0\0\0\0\0P")};
    struct end ends[2];

    start(ends, 1);
    ends[1].trunk.lines_max = 1;
    assert_true(trunk_take(&ends[1].trunk, &closing) && trunk_take(&ends[1].trunk, &opening));
    trunk_settle(&ends[1].trunk);
    assert_int_equal(ends[1].trunk.line_count, 1);
    stop(ends);
}

TEST(a_line_goes_with_a_client_that_had_only_said_that_it_was_done) {
    struct end ends[2];

    start(ends, 1);
    shutdown(ends[0].sockets[0], SHUT_WR);
    turn(ends);
    assert_false(read_some(ends[1].sockets[0], 0, &(size_t){0}, 1));
    assert_int_equal(ends[0].trunk.line_count + ends[1].trunk.line_count, 2);
    fd_drop(&ends[0].sockets[0]);
    turn(ends);
    assert_int_equal(ends[0].trunk.line_count + ends[1].trunk.line_count, 0);
    stop(ends);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_arrive_whole_and_end_one_way_at_a_time_in_any_order_of_events),
        cmocka_unit_test(a_reader_that_stalls_stops_its_own_writer_and_no_other),
        cmocka_unit_test(a_peer_that_breaks_the_rules_is_found_out),
        cmocka_unit_test(a_line_past_the_limit_is_closed_at_once),
        cmocka_unit_test(a_line_that_the_peer_has_just_closed_makes_room),
        cmocka_unit_test(a_line_goes_with_a_client_that_had_only_said_that_it_was_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
