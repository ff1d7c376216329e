#include "unit.h"

#include "gate/spec.h"
#include "keeper/flow.h"
#include "runtime/docker/demux.h"
#include "wire/message.h"
#include "wire/network.h"

TEST(frames_are_checked_before_they_are_believed) {
    static const struct {
        const char *name;
        struct span in;
        int want;
    } rows[] = {
        {"half a header", BYTES("\4\0\0\0\0\0\0"), -EAGAIN},
        {"empty body", BYTES("\4\0\0\0\0\0\0\1"), 0},
        {"body cut short", BYTES("\4\0\0\3\0\0\0\1hi"), -EAGAIN},
        {"at the limit", BYTES("\4\2\0\0\0\0\0\1"), -EAGAIN},
        {"over the limit", BYTES("\4\2\0\1\0\0\0\1"), -EMSGSIZE},
        {"type 0", BYTES("\0\0\0\0\0\0\0\1"), -EPROTO},
        {"text", BYTES("exec format error"), -EPROTO},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        expect_number(rows[i].name, frame_parse(rows[i].in, &(struct frame){0}), rows[i].want);
    }
}

TEST(frames_survive_arriving_byte_by_byte) {
    SCOPED(buf) struct buf sent = BUF_INIT(KIB);
    SCOPED(buf) struct buf in = BUF_INIT(KIB);
    SCOPED(buf) struct buf seen = BUF_INIT(KIB);
    struct frame frame;

    frame_append(&sent, &(struct frame){FRAME_DATA, 0x01020304, span_of("one")});
    frame_append(&sent, &(struct frame){FRAME_END, 7, span_of("")});
    for (size_t i = 0; i < sent.len; i++) {
        buf_add_char(&in, sent.ptr[i]);
        if (frame_next(&in, &frame) == 0) {
            buf_printf(&seen, "%d %x %.*s;", frame.type, frame.channel, SPAN_ARG(frame.body));
        }
    }
    expect_text("frames", &seen, "4 1020304 one;10 7 ;");
}

TEST(a_message_comes_back_whole_and_no_part_of_it_passes) {
    SCOPED(buf) struct buf bytes = BUF_INIT(KIB);
    struct exec_reply sent = {137,  true, false,  NULL,
                              NULL, true, "/a b", {(char *[]){"A=1", "B="}, 2}};

    assert_true(exec_reply_code(ENCODE_TO(&bytes), &sent));
    for (size_t len = 0; len <= bytes.len; len++) {
        struct exec_reply got = {0};
        bool ok = exec_reply_code(DECODE_FROM(span_head(buf_span(&bytes), len)), &got);
        assert_int_equal(ok, len == bytes.len);
        if (ok) {
            assert_true(got.status == 137 && got.timed_out && !got.killed && got.spill_cut);
            assert_string_equal(got.spill_path, "");
            assert_string_equal(got.cwd, "/a b");
            assert_string_equal(strv_getenv(&got.env, "B"), "");
        }
        strv_drop(&got.env);
    }
}

TEST(text_must_end_in_its_only_nul) {
    static const struct span rows[] = {BYTES("\0\0\0\0"), BYTES("\0\0\0\2ab"),
                                       BYTES("\0\0\0\3a\0\0"), BYTES("\377\377\377\377a\0")};
    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *text = NULL;
        assert_false(codec_text(DECODE_FROM(rows[i]), &text));
        assert_string_equal(text, "");
    }
}

TEST(an_ending_carries_its_errno) {
    SCOPED(buf) struct buf bytes = BUF_INIT(ENDING_MAX);
    struct err e;

    ending_encode(&bytes, &(struct err){-EACCES, "no"});
    assert_int_equal(ending_decode(buf_span(&bytes), &e), -EACCES);
    assert_string_equal(e.msg, "no");
    assert_int_equal(ending_decode(span_of(""), &e), 0);
    assert_int_equal(ending_decode((struct span)BYTES("\200\0\0\0\0\0\0\1\0"), &e), -EPROTO);
}

static bool admit(struct flow *flow, enum direction direction, enum frame_type type, size_t len) {
    return flow_admit(flow, direction, &(struct frame){type, 1, {"", len}});
}

static bool credit(struct flow *flow, enum direction direction, uint32_t amount) {
    SCOPED(buf) struct buf body = BUF_INIT(4);

    codec_u32(ENCODE_TO(&body), &amount);
    return flow_admit(flow, direction, &(struct frame){FRAME_CREDIT, 1, buf_span(&body)});
}

TEST(the_guest_may_only_answer) {
    struct flow flow = {0};

    assert_false(admit(&flow, UP, FRAME_OPEN, 8));
    assert_false(admit(&flow, UP, FRAME_DATA, 1));
    assert_true(admit(&flow, DOWN, FRAME_OPEN, 8));
    assert_false(admit(&flow, DOWN, FRAME_OPEN, 8));
    assert_false(admit(&flow, UP, FRAME_NOTICE, 0));
    assert_false(admit(&flow, UP, FRAME_END, ENDING_MAX + 1));
    assert_true(admit(&flow, UP, FRAME_END, 0));
    assert_false(admit(&flow, UP, FRAME_END, 0));
}

TEST(even_empty_frames_use_up_the_window) {
    struct flow flow = {.opened = true};
    size_t count = 0;

    while (admit(&flow, UP, FRAME_DATA, 0)) {
        count++;
    }
    assert_int_equal(count, FRAME_WINDOW / FRAME_HEADER_SIZE);
    assert_true(credit(&flow, DOWN, FRAME_CREDIT_MIN));
    assert_true(admit(&flow, UP, FRAME_REPLY, FRAME_CREDIT_MIN - FRAME_HEADER_SIZE));
    assert_false(admit(&flow, UP, FRAME_STDERR, 0));
}

TEST(credit_is_only_for_what_was_sent_and_never_in_crumbs) {
    struct flow flow = {.opened = true};

    assert_false(credit(&flow, UP, FRAME_CREDIT_MIN));
    assert_true(admit(&flow, DOWN, FRAME_DATA, FRAME_BODY_MAX));
    assert_false(credit(&flow, UP, 1));
    assert_true(credit(&flow, UP, FRAME_CREDIT_MIN));
    assert_false(credit(&flow, UP, FRAME_CREDIT_MIN));
}

TEST(a_container_s_streams_are_told_apart_however_they_are_split) {
    const struct span stream = BYTES("\1\0\0\0\0\0\0\2hi\2\0\0\0\0\0\0\5oops!\1\0\0\0\0\0\0\0"
                                     "\1\0\0\0\0\0\0\1!");

    for (size_t step = 1; step <= stream.len; step++) {
        SCOPED(buf) struct buf output = BUF_INIT(16);
        SCOPED(buf) struct buf errors = BUF_INIT(4);
        struct demux demux = {0};
        for (struct span rest = stream; rest.len > 0;) {
            demux_feed(&demux, span_shift(&rest, step), &output, &errors);
        }
        expect_text("stdout", &output, "hi!");
        expect_text("stderr", &errors, "oops");
    }
}

TEST(no_count_passes_the_array_that_it_is_for) {
    for (uint32_t count = ROUTING_PORTS_MAX; count <= ROUTING_PORTS_MAX + 1; count++) {
        char bytes[KIB] = {[4] = (char)count};
        struct span in = {bytes, sizeof bytes};
        assert_int_equal(routing_code(DECODE_FROM(in), &(struct routing){0}),
                         count == ROUTING_PORTS_MAX);
    }
    for (uint32_t count = GATE_PORTS_MAX; count <= GATE_PORTS_MAX + 1; count++) {
        SCOPED(buf) struct buf sent = BUF_INIT(4 * KIB);
        assert_true(gate_spec_code(ENCODE_TO(&sent), &(struct gate_spec){0}));
        sent.ptr[sent.len - 1] = (char)count; /* of ports, which come last */
        while (buf_add_char(&sent, '\0')) {
        }
        assert_int_equal(gate_spec_code(DECODE_FROM(buf_span(&sent)), &(struct gate_spec){0}),
                         count == GATE_PORTS_MAX);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_checked_before_they_are_believed),
        cmocka_unit_test(frames_survive_arriving_byte_by_byte),
        cmocka_unit_test(a_message_comes_back_whole_and_no_part_of_it_passes),
        cmocka_unit_test(text_must_end_in_its_only_nul),
        cmocka_unit_test(no_count_passes_the_array_that_it_is_for),
        cmocka_unit_test(an_ending_carries_its_errno),
        cmocka_unit_test(the_guest_may_only_answer),
        cmocka_unit_test(even_empty_frames_use_up_the_window),
        cmocka_unit_test(credit_is_only_for_what_was_sent_and_never_in_crumbs),
        cmocka_unit_test(a_container_s_streams_are_told_apart_however_they_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
