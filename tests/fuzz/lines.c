/*
 * lines.c - the two protocols that have a line of JSON for each message: JSON-RPC, and `hutch rpc`.
 */
#include "fuzz.h"

#include "base/jsonrpc.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "serve/rpc/framing.h"

#define SHORT_LINE_MAX ((size_t)200) /* so that inputs pass it */

static void drain_jsonrpc(struct jsonrpc_reader *reader, struct buf *story) {
    struct jsonrpc_message message = {0};
    struct err e;

    for (int r; (r = jsonrpc_next(reader, &message, &e)) != 0; jsonrpc_message_drop(&message)) {
        if (r < 0) {
            buf_printf(story, "%s\n", e.msg);
            continue;
        }
        CHECK(message.line.len > 0 && message.line.len <= SHORT_LINE_MAX);
        CHECK(!message.whole == (message.kind == JSONRPC_NOT_JSON));
        buf_printf(story, "%d:", message.kind);
        buf_add(story, message.line);

        size_t answer_at = story->len;
        CHECK(jsonrpc_write(story, jsonrpc_result(message.id, json_text(message.line))));
        CHECK(strchr(story->ptr + answer_at, '\n') == story->ptr + story->len - 1);
    }
}

static void play_jsonrpc(struct pieces *pieces, struct buf *story) {
    SCOPED(jsonrpc_reader) struct jsonrpc_reader reader = JSONRPC_READER_INIT(SHORT_LINE_MAX);

    for (struct span piece; pieces_next(pieces, &piece);) {
        while (piece.len > 0) {
            CHECK(buf_add(&reader.pending, span_shift(&piece, SHORT_LINE_MAX)));
            drain_jsonrpc(&reader, story);
        }
    }
}

static void play_rpc(struct pieces *pieces, struct buf *story) {
    SCOPED(rpc_reader) struct rpc_reader reader = RPC_READER_INIT;
    struct rpc_message message;
    struct err e;
    int r = 0;

    for (struct span piece; r == 0 && pieces_next(pieces, &piece);) {
        CHECK(buf_add(&reader.pending, piece));
        for (; (r = rpc_next(&reader, &message, &e)) > 0; rpc_message_drop(&message)) {
            CHECK(json_is_object(message.head) && json_write(story, message.head));
            buf_add(story, message.bytes);
        }
    }
    buf_add_text(story, r < 0 ? e.msg : "");
}

/* Any name of a file comes back from JSON as it was. */
static void check_name(struct span name) {
    SCOPED(json) json_t *sent = rpc_name_to_json(name);
    SCOPED(mem) char *back = rpc_name_from_json(sent);

    CHECK(utf8_valid((struct span){json_string_value(sent), json_string_length(sent)}));
    CHECK(back ? span_is(name, back) : memchr(name.ptr, '\0', name.len) != NULL);
}

void fuzz_lines(struct span input) {
    check_any_split(input, play_jsonrpc);
    check_any_split(input, play_rpc);
    check_name(input);
}
