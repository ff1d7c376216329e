#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/endpoint.h"
#include "core/fd.h"
#include "core/mem.h"
#include "unit.h"

#define PING(id) "{\"jsonrpc\":\"2.0\",\"id\":" id ",\"method\":\"ping\"}"

/* An endpoint, and the peer's ends of its pipes. */
struct rig {
    struct endpoint *endpoint;
    int to_fd, from_fd;
};

static struct rig rig_open(void) {
    SCOPED(fd) int stdout_fd = dup(STDOUT_FILENO);
    int in[2], out[2];

    fflush(stdout);
    assert_int_equal(pipe(in) | pipe(out), 0);
    dup2(in[0], STDIN_FILENO);
    dup2(out[1], STDOUT_FILENO);
    close(in[0]);
    close(out[1]);
    struct rig rig = {endpoint_open(), in[1], out[0]};
    dup2(stdout_fd, STDOUT_FILENO);
    return rig;
}

static void rig_drop(struct rig *rig) {
    endpoint_drop(&rig->endpoint);
    fd_drop(&rig->to_fd);
    fd_drop(&rig->from_fd);
}

/* Reads to the end. Each message that came through is "+", and each answer its code and id. */
static void expect_traffic(const char *row, struct rig *rig, const char *want) {
    SCOPED(jsonrpc_reader) struct jsonrpc_reader answers = JSONRPC_READER_INIT(MIB);
    SCOPED(buf) struct buf got = BUF_INIT(KIB);
    struct jsonrpc_message message;
    struct err e;

    for (; endpoint_next(rig->endpoint, &message, NULL, &e) > 0; jsonrpc_message_drop(&message)) {
        buf_add_char(&got, '+');
    }
    endpoint_drop(&rig->endpoint);
    fd_read_all(rig->from_fd, &answers.pending);
    for (; jsonrpc_next(&answers, &message, &e) > 0; jsonrpc_message_drop(&message)) {
        buf_printf(&got, "%.0f:", json_number_value(json_object_get(message.body, "code")));
        json_write(&got, message.id);
    }
    expect_text(row, &got, want);
}

TEST(only_sound_messages_come_through) {
    static const struct {
        const char *row, *input, *want;
    } rows[] = {
        {"a BOM and CRLF", "\xef\xbb\xbf\r\n" PING("1") "\r\n\r\n", "+"},
        {"no last newline", PING("1") "\n" PING("\"a\""), "++"},
        {"broken JSON", "{\"id\":\n" PING("1"), "+-32700:null"},
        {"a batch", "[" PING("1") "]", "-32600:null"},
        {"no version", "{\"id\":4,\"method\":\"ping\"}", "-32600:4"},
        {"no method", "{\"jsonrpc\":\"2.0\",\"id\":\"a\"}", "-32600:\"a\""},
        {"a NUL in the method", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"a\\u0000\"}",
         "-32600:1"},
        {"a list for an id", PING("[]"), "-32600:null"},
        {"a reply to nothing", "{\"jsonrpc\":\"2.0\",\"id\":9,\"result\":{}}", ""},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(rig) struct rig rig = rig_open();
        fd_write_all(rig.to_fd, span_of(rows[i].input));
        fd_drop(&rig.to_fd);
        expect_traffic(rows[i].row, &rig, rows[i].want);
    }
}

static void *write_long_line(void *context) {
    SCOPED(mem) char *filler = memset(xcalloc(1, MIB), 'x', MIB);
    struct rig *rig = context;

    for (size_t sent = 0; sent <= 2 * ENDPOINT_LINE_MAX; sent += MIB) {
        fd_write_all(rig->to_fd, (struct span){filler, MIB});
    }
    fd_write_all(rig->to_fd, span_of(PING("1") "\n" PING("2") "\n"));
    fd_drop(&rig->to_fd);
    return NULL;
}

TEST(a_long_line_is_refused_once_and_skipped) {
    SCOPED(rig) struct rig rig = rig_open();
    pthread_t writer;

    pthread_create(&writer, NULL, write_long_line, &rig);
    expect_traffic("long", &rig, "+-32600:null");
    pthread_join(writer, NULL);
}

struct question {
    struct endpoint *endpoint;
    const char *method;
    pthread_t thread;
    json_t *answer;
    int code;
};

static void *ask(void *context) {
    struct question *q = context;

    q->code = endpoint_call(q->endpoint, q->method, NULL, &q->answer, NULL, &(struct err){0});
    return NULL;
}

TEST(each_call_gets_its_own_reply_or_the_end) {
    SCOPED(rig) struct rig rig = rig_open();
    SCOPED(jsonrpc_reader) struct jsonrpc_reader asked = JSONRPC_READER_INIT(KIB);
    SCOPED(buf) struct buf replies = BUF_INIT(KIB);
    struct question questions[] = {
        {rig.endpoint, "yes"}, {rig.endpoint, "no"}, {rig.endpoint, "never"}};
    struct jsonrpc_message message;
    struct err e;

    for (size_t i = 0; i < COUNT(questions); i++) {
        pthread_create(&questions[i].thread, NULL, ask, &questions[i]);
    }
    for (size_t i = 0; i < COUNT(questions); i++, jsonrpc_message_drop(&message)) {
        while (jsonrpc_next(&asked, &message, &e) == 0) {
            fd_read(rig.from_fd, &asked.pending, KIB);
        }
        if (strcmp(message.method, "never") != 0) {
            jsonrpc_write(&replies, *message.method == 'y' ? jsonrpc_result(message.id, json_true())
                                                           : jsonrpc_error(message.id, 7, "no"));
        }
    }
    fd_write_all(rig.to_fd, buf_span(&replies));
    fd_drop(&rig.to_fd);
    assert_int_equal(endpoint_next(rig.endpoint, &message, NULL, &e), 0);
    for (size_t i = 0; i < COUNT(questions); i++) {
        pthread_join(questions[i].thread, NULL);
    }
    assert_true(questions[0].code == 0 && json_is_true(questions[0].answer));
    assert_true(questions[1].code == -EREMOTEIO &&
                json_get_count(questions[1].answer, "code") == 7);
    assert_int_equal(questions[2].code, ENDPOINT_CLOSED);
    json_decref(questions[1].answer);
}

TEST(a_peer_that_does_not_read_holds_nothing_up_at_the_end) {
    SCOPED(mem) char *filler = memset(xcalloc(1, MIB + 1), 'x', MIB);

    for (int by_token = 0; by_token < 2; by_token++) {
        SCOPED(rig) struct rig rig = rig_open();
        SCOPED(fd) int token_fd = eventfd(0, 0);
        SCOPED(jsonrpc_message) struct jsonrpc_message message = {0};
        struct err e;

        fd_write_all(rig.to_fd, span_of(PING("1") "\n"));
        endpoint_next(rig.endpoint, &message, &(struct cancel){token_fd, CLOCK_NEVER}, &e);
        if (by_token) {
            eventfd_write(token_fd, 1);
        } else {
            fd_drop(&rig.to_fd);
        }
        assert_false(endpoint_send(rig.endpoint, jsonrpc_result(message.id, json_string(filler))));
        assert_int_equal(endpoint_next(rig.endpoint, &message, NULL, &e), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_sound_messages_come_through),
        cmocka_unit_test(a_long_line_is_refused_once_and_skipped),
        cmocka_unit_test(each_call_gets_its_own_reply_or_the_end),
        cmocka_unit_test(a_peer_that_does_not_read_holds_nothing_up_at_the_end),
    };

    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
