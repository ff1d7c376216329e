/*
 * gate.c - what a sandboxed program says first: to the resolver, to the proxy, or to a server.
 */
#include "fuzz.h"

#include "gate/greeting.h"
#include "gate/hello.h"
#include "gate/sniff.h"
#include "wire/dns.h"

#define DNS_HEADER_SIZE 12
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-_."

void fuzz_dns(struct span input) {
    SCOPED(buf) struct buf answer = BUF_INIT(DNS_MESSAGE_MAX);
    struct dns_query query;

    if (!dns_parse(input, &query)) {
        CHECK(input.len < DNS_HEADER_SIZE || input.ptr[2] & 0x80);
        return;
    }
    dns_answer(&query, query.status == DNS_OK && query.wants_address ? GUEST_NAMES_ADDRESS : 0,
               &answer);
    CHECK(!answer.overflowed && !dns_parse(buf_span(&answer), &(struct dns_query){0}));
    CHECK_SAME(span_head(buf_span(&answer), 2), span_head(input, 2));
    CHECK_SAME(span_head(span_after(buf_span(&answer), DNS_HEADER_SIZE), query.question.len),
               span_head(span_after(input, DNS_HEADER_SIZE), query.question.len));
    if (query.status != DNS_OK) {
        return;
    }
    struct span name = span_of(query.name), labels = query.question, label;
    CHECK(name.len > 0 && strspn(query.name, NAME_BYTES) == name.len);
    while (span_split(&name, '.', &label)) {
        CHECK(label.len > 0 && take_number(&labels, 1) == label.len);
        CHECK(strncasecmp(span_shift(&labels, label.len).ptr, label.ptr, label.len) == 0);
    }
    CHECK(labels.len == 5);
}

static void collect(void *story, struct span bytes) {
    buf_add(story, bytes);
}

/* A target has one spelling, which is safe in any message. */
static void check_target(const struct target *target) {
    struct target again;

    CHECK(*target->host && strspn(target->host, NAME_BYTES ":") == strlen(target->host));
    CHECK(target_parse(span_of(TARGET_TEXT(target)), 0, &again) && target_equal(target, &again));
    CHECK(again.is_address == target->is_address);
    CHECK_SAME(span_of(again.host), span_of(target->host));
}

static void play_greeting(struct pieces *pieces, struct buf *story) {
    SCOPED(buf) struct buf pending = ROOMY_BUF;
    struct sink to_client = {collect, story};
    struct greeting greeting = {0};
    struct err e;
    int r = -EAGAIN;

    for (struct span piece; r == -EAGAIN && pieces_next(pieces, &piece);) {
        buf_add(&pending, piece);
        struct span rest = buf_span(&pending);
        r = greeting_parse(&greeting, &rest, &to_client, &e);
        buf_consume(&pending, pending.len - rest.len);
        CHECK(r != -EAGAIN || pending.len <= 64 * KIB);
    }
    CHECK(r == 0 || r == -EAGAIN || is_harmless(span_of(e.msg)));
    buf_printf(story, "%d", r);
    if (r == 0) {
        check_target(&greeting.target);
        greeting_accept(&greeting, &to_client);
        buf_printf(story, "%d %s %d %zu", greeting.dialect, TARGET_TEXT(&greeting.target),
                   greeting.wants_tls, pending.len + pieces->rest.len);
    }
}

/* SOCKS5, CONNECT, or a request with a whole URL. */
void fuzz_greeting(struct span input) {
    check_any_split(input, play_greeting);
}

static void play_sniffer(struct pieces *pieces, struct buf *story) {
    enum protocol protocol = PROTOCOL_UNKNOWN;
    struct sniffer sniffer = {0};

    for (struct span piece; protocol == PROTOCOL_UNKNOWN && pieces_next(pieces, &piece);) {
        protocol = sniff(&sniffer, piece);
    }
    buf_printf(story, "%d", protocol);
}

static void play_hello(struct pieces *pieces, struct buf *story) {
    SCOPED(buf) struct buf sent = ROOMY_BUF;
    char name[NETWORK_NAME_MAX + 1] = "";
    int r = -EAGAIN;

    for (struct span piece; r == -EAGAIN && pieces_next(pieces, &piece);) {
        buf_add(&sent, piece);
        r = hello_parse(buf_span(&sent), name);
    }
    CHECK(r != -EAGAIN || sent.len < HELLO_MAX);
    CHECK(r != 0 || (is_harmless(span_of(name)) &&
                     sniff(&(struct sniffer){0}, buf_span(&sent)) == PROTOCOL_TLS));
    buf_printf(story, "%d %s", r, name);
}

static void add_records(struct buf *out, struct span message, size_t len_max) {
    while (message.len > 0) {
        struct span fragment = span_shift(&message, len_max);
        const char header[] = {22, 3, 1, (char)(fragment.len >> 8), (char)fragment.len};
        buf_add(out, (struct span){header, sizeof header});
        buf_add(out, fragment);
    }
}

/* The input is a stream; then it is the body of a hello, whose name no choice of records hides. */
void fuzz_hello(struct span input) {
    SCOPED(buf) struct buf message = ROOMY_BUF;
    SCOPED(buf) struct buf records = ROOMY_BUF;
    struct span body = span_head(input, 4 * KIB);
    const char header[] = {1, 0, (char)(body.len >> 8), (char)body.len};
    char name[NETWORK_NAME_MAX + 1] = "", again[NETWORK_NAME_MAX + 1] = "";

    check_any_split(input, play_sniffer);
    check_any_split(input, play_hello);
    CHECK(!sniff_is_worth_waiting(input) || sniff_is_worth_waiting(span_head(input, 1)));

    buf_add(&message, (struct span){header, sizeof header});
    buf_add(&message, body);
    add_records(&records, buf_span(&message), SIZE_MAX);
    int r = hello_parse(buf_span(&records), name);
    buf_clear(&records);
    add_records(&records, buf_span(&message), 1 + span_fnv1a(body) % 64);
    CHECK(r != -EAGAIN && hello_parse(buf_span(&records), again) == r);
    CHECK_SAME(span_of(name), span_of(again));
    CHECK(!*name || memmem(body.ptr, body.len, name, strlen(name)));
}
