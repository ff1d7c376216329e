#include "mcp/peer.h"

#include "base/text.h"
#include "core/utf8.h"

#define QUOTE_BYTES 500
#define QUOTE_LINES 8

void peer_hear(struct peer *peer, bool is_stderr, struct span bytes) {
    struct buf *words = &peer->last_words;

    if (!is_stderr) {
        buf_add(&peer->reader.pending, bytes);
        return;
    }
    bytes = utf8_tail(bytes, words->max);
    buf_consume(words, bytes.len - MIN(bytes.len, buf_room(words)));
    buf_add(words, bytes);
}

int peer_send(struct peer *peer, json_t *message, struct err *e) {
    if (!jsonrpc_write(&peer->outgoing, message)) {
        return err_set(e, -EMSGSIZE, "it has left %zu MiB of input unread",
                       peer->outgoing.max / MIB);
    }
    peer->ops->flush(peer);
    return 0;
}

int peer_receive(struct peer *peer, struct vigil *vigil, int64_t deadline_ms,
                 const struct cancel *cancel, struct jsonrpc_message *out, struct err *e) {
    int r = jsonrpc_next(&peer->reader, out, e);

    if (r == 0) {
        peer->ops->flush(peer);
        return MIN(peer->ops->wait(peer, vigil, deadline_ms, cancel, e), 0);
    }
    if (r > 0 && (out->kind == JSONRPC_NOT_JSON || out->kind == JSONRPC_NOT_MESSAGE)) {
        peer_hear(peer, true, out->line);
        peer_hear(peer, true, span_of("\n"));
        return 0;
    }
    return r;
}

static struct span last_lines(struct span text, unsigned count) {
    size_t at = text.len;

    while (at > 0 && (text.ptr[at - 1] != '\n' || --count > 0)) {
        at--;
    }
    return span_after(text, at);
}

int peer_quote(const struct peer *peer, struct err *e) {
    SCOPED(buf) struct buf plain = BUF_INIT(4 * peer->last_words.max);

    text_add_plain(&plain, buf_span(&peer->last_words));
    struct span words =
        last_lines(utf8_tail(span_trim(buf_span(&plain)), QUOTE_BYTES), QUOTE_LINES);
    return words.len > 0 ? err_set(e, e->code, "%s. It last said: %.*s", e->msg, SPAN_ARG(words))
                         : e->code;
}

void peer_close(struct peer *peer) {
    if (peer) {
        peer->ops->close(peer);
    }
}

void peer_free(struct peer *peer) {
    if (peer) {
        peer->ops->close(peer);
        peer->ops->free(peer);
        jsonrpc_reader_drop(&peer->reader);
        buf_drop(&peer->outgoing);
        buf_drop(&peer->last_words);
        free(peer);
    }
}
