/*
 * exchange_pass.c - show test_exchange.py what the gate passes on to example.com.
 *
 * Each stream on stdin is a line with its length and a size to cut it into, and then that many
 * bytes. Each answer is a line: the last result, how many requests were answered, and in
 * hexadecimal what the server got.
 */
#include "core/mem.h"
#include "gate/exchange.h"

static void collect(void *into, struct span bytes) {
    buf_add(into, bytes);
}

static void discard(void *context __attribute__((unused)),
                    struct span bytes __attribute__((unused))) {
}

static bool accepts_host(void *target, struct span host) {
    return span_is(host, ((const struct target *)target)->host);
}

static int offer(struct exchange *exchange, struct span *in, unsigned *answered) {
    struct err e;
    int r;

    do {
        r = exchange_from_client(exchange, in, &e);
        for (; !exchange_is_idle(exchange); ++*answered) {
            struct span response = span_of("HTTP/1.1 204 No Content\r\n\r\n");
            if (exchange_from_server(exchange, &response, &e) < 0) {
                abort();
            }
        }
    } while (r == EXCHANGE_WAITS);
    return r;
}

static void pass(struct span stream, size_t step) {
    SCOPED(buf) struct buf passed = BUF_INIT(MIB);
    struct target target = {.host = "example.com", .port = 80};
    struct span in = span_head(stream, 0);
    unsigned answered = 0;
    int r = 0;
    struct exchange *exchange = exchange_new(&(struct exchange_config){
        .target = &target,
        .to_server = {collect, &passed},
        .to_client = {discard, NULL},
        .accepts_host = accepts_host,
        .context = &target,
    });

    while (r == 0 && stream.len > 0) {
        in.len += span_shift(&stream, step).len;
        r = offer(exchange, &in, &answered);
    }
    exchange_free(exchange);
    printf("%d %u ", r, answered);
    for (size_t i = 0; i < passed.len; i++) {
        printf("%02x", (unsigned char)passed.ptr[i]);
    }
    putchar('\n');
}

int main(void) {
    for (char line[64], *end; fgets(line, sizeof line, stdin);) {
        size_t len = strtoul(line, &end, 10);
        SCOPED(mem) char *stream = xcalloc(len, 1); /* no spare byte: ASan sees an overrun */

        if (fread(stream, 1, len, stdin) != len) {
            return 1;
        }
        pass((struct span){stream, len}, strtoul(end, NULL, 10));
    }
    return 0;
}
