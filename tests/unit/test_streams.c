/*
 * The parsers of what servers send. Each input is fed in pieces of every size.
 */
#include "unit.h"

#include "base/http1.h"
#include "model/assembly.h"
#include "model/sse.h"

/* Returns what the last call did, with "STATUS:BODY" in `out`. */
static int parse_response(struct span text, size_t step, struct buf *out) {
    struct http1_body body;
    struct span window = {text.ptr, 0}, piece;
    const char *end = text.ptr + text.len;
    int r = -EAGAIN;

    for (bool has_head = false; r == -EAGAIN && window.ptr + window.len < end;) {
        struct http1_head head;
        window.len = MIN(window.len + step, (size_t)(end - window.ptr));
        if (!has_head && (r = http1_parse_head(&window, &head)) == 0) {
            buf_printf(out, "%u:", head.status);
            has_head = (r = http1_body_init(&body, &head)) == 0;
        }
        while (has_head && (r = http1_body_next(&body, &window, &piece)) > 0) {
            buf_add(out, piece);
        }
    }
    return r;
}

#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

TEST(http_responses) {
    static const struct {
        const char *name, *text, *want;
        int result;
    } rows[] = {
        {"counted", "HTTP/1.1 200 OK\r\ncontent-LENGTH: 2\r\n\r\nhiHTTP", "200:hi", 0},
        {"until close", "HTTP/1.0 500\n\noops", "500:oops", -EAGAIN},
        {"no content", "HTTP/1.1 204 No Content\r\n\r\n", "204:", 0},
        {"upgrade", "HTTP/1.1 101 UPGRADED\r\nUpgrade: tcp\r\n\r\nraw", "101:", 0},
        {"chunked", CHUNKED "2;x=y\r\nhi\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n",
         "200:hi0123456789", 0},
        {"chunk too long", CHUNKED "1\r\nhi\r\n", "200:h", -EPROTO},
        {"chunk size overflows", CHUNKED "10000000000000000\r\n", "200:", -EPROTO},
        {"negative length", "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "200:", -EPROTO},
        {"another protocol", "SSH-2.0-OpenSSH\r\n", "", -EPROTO},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        for (size_t step = 1; step <= strlen(rows[i].text); step++) {
            SCOPED(buf) struct buf out = BUF_INIT(KIB);
            expect_number(rows[i].name, parse_response(span_of(rows[i].text), step, &out),
                          rows[i].result);
            expect_text(rows[i].name, &out, rows[i].want);
        }
    }
}

TEST(an_endless_head_is_refused) {
    SCOPED(buf) struct buf text = BUF_INIT(HTTP1_HEAD_MAX + KIB);

    buf_add_text(&text, "HTTP/1.1 200 OK\r\n");
    while (buf_add_text(&text, "A: b\r\n")) {
    }
    struct span in = buf_span(&text);
    assert_int_equal(http1_parse_head(&in, &(struct http1_head){0}), -EMSGSIZE);
}

TEST(server_sent_events) {
    static const struct {
        const char *name, *text, *want;
    } rows[] = {
        {"plain", "data: a\n\ndata: b\n\n", "<|a><|b>"},
        {"comment, CRLF, no space", ":\r\n\r\ndata:{}\r\n\r\n", "<|{}>"},
        {"bare CR", "data: a\r\rdata: b\r\r", "<|a><|b>"},
        {"several lines", "data: a\ndata\ndata:  b\n\n", "<|a\n\n b>"},
        {"a name is for one event", "event: e\ndata: a\n\ndata: b\n\n", "<e|a><|b>"},
        {"a name with no data", "event: e\n\ndata: b\n\n", "<|b>"},
        {"an error field", "error: {}\n\n", "<error|{}>"},
        {"BOM",
         "\xef\xbb\xbf"
         "data: a\n\n",
         "<|a>"},
        {"unfinished", "id: 1\nretry: 2\ndata: a\n", ""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        for (size_t step = 1; step <= strlen(rows[i].text); step++) {
            SCOPED(buf) struct buf out = BUF_INIT(KIB);
            SCOPED(sse) struct sse sse = SSE_INIT;
            struct sse_event event;
            for (struct span rest = span_of(rows[i].text); rest.len > 0;) {
                for (struct span piece = span_shift(&rest, step);
                     sse_next(&sse, &piece, &event) > 0;) {
                    buf_printf(&out, "<%.*s|%.*s>", SPAN_ARG(event.name), SPAN_ARG(event.data));
                }
            }
            expect_text(rows[i].name, &out, rows[i].want);
        }
    }
}

TEST(an_endless_event_is_refused) {
    static char block[64 * KIB];
    SCOPED(sse) struct sse sse = SSE_INIT;
    size_t fed = 0;
    int r;

    memset(block, 'x', sizeof block);
    do {
        fed += sizeof block;
        r = sse_next(&sse, &(struct span){block, sizeof block}, &(struct sse_event){0});
    } while (r == 0);
    assert_int_equal(r, -EMSGSIZE);
    assert_int_equal(fed, SSE_EVENT_MAX + sizeof block);
}

static void ignore_stream(void *context, enum stream_part part, struct span text) {
    (void)context, (void)part, (void)text;
}

static const struct model_request request = {.stream = ignore_stream};

TEST(a_reply_may_have_only_so_many_calls) {
    SCOPED(assembly) struct assembly assembly = ASSEMBLY_INIT(&request);
    struct err e;

    for (json_int_t i = 0; i < ASSEMBLY_CALLS_MAX + 9; i++) {
        assembly_add_call(&assembly, &(struct call_piece){i, "", "bash"});
        assert_int_equal(assembly_check(&assembly, &e), i < ASSEMBLY_CALLS_MAX ? 0 : -EMSGSIZE);
    }
    assert_int_equal(assembly.call_count, ASSEMBLY_CALLS_MAX + 1);
}

TEST(all_parts_of_a_reply_count_towards_one_limit) {
    static char block[MIB];
    SCOPED(assembly) struct assembly assembly = ASSEMBLY_INIT(&request);
    struct span text = {memset(block, 'x', sizeof block), sizeof block};
    SCOPED(json) json_t *arguments = json_text(text);
    struct err e;

    assembly_add_text(&assembly, text);
    assembly_add_reasoning(&assembly, text);
    assembly_extend(&assembly, assembly.echo, "signature", text);
    for (size_t used = 3 * MIB; used < ASSEMBLY_BYTES_MAX; used += MIB) {
        assembly_add_call(&assembly, &(struct call_piece){0, "", "", arguments});
    }
    assert_int_equal(assembly_check(&assembly, &e), 0);
    assembly_add_text(&assembly, span_of("x"));
    assert_int_equal(assembly_check(&assembly, &e), -EMSGSIZE);
}

TEST(an_echo_is_kept_only_if_it_can_be_read_back) {
    static const struct {
        const char *name, *innermost;
        size_t depth;
        bool is_kept;
    } rows[] = {
        {"ordinary", "1e308", 9, true},
        {"a number that is rounded out of range", "1.7976931348623157e308", 1, false},
        {"nested to the parser's limit", "1", 2047, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(assembly) struct assembly assembly = ASSEMBLY_INIT(&request);
        json_t *extra = json_loads(rows[i].innermost, JSON_DECODE_ANY, NULL);
        struct message message;

        for (size_t depth = 0; depth < rows[i].depth; depth++) {
            extra = json_pack("[o]", extra);
        }
        json_object_set_new(assembly.echo, "extra_content", extra);
        assembly.ending = ENDING_WHOLE;
        assert_int_equal(assembly_finish(&assembly, &message, &(struct err){0}), 0);
        expect_number(rows[i].name, message.echo != NULL, rows[i].is_kept);
        message_drop(&message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(http_responses),
        cmocka_unit_test(an_endless_head_is_refused),
        cmocka_unit_test(server_sent_events),
        cmocka_unit_test(an_endless_event_is_refused),
        cmocka_unit_test(a_reply_may_have_only_so_many_calls),
        cmocka_unit_test(all_parts_of_a_reply_count_towards_one_limit),
        cmocka_unit_test(an_echo_is_kept_only_if_it_can_be_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
