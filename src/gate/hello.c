#include "gate/hello.h"

#include "core/buf.h"

#define RECORD_HANDSHAKE 22
#define RECORD_MAX (16 * KIB)
#define VERSION_MAJOR 3
#define CLIENT_HELLO 1
#define RANDOM_SIZE 32
#define SESSION_ID_MAX 32
#define EXTENSION_SERVER_NAME 0
#define HOST_NAME 0

static bool take_number(struct span *in, size_t size, size_t *out) {
    struct span digits = span_shift(in, size);

    *out = 0;
    for (size_t i = 0; i < digits.len; i++) {
        *out = *out << 8 | (unsigned char)digits.ptr[i];
    }
    return digits.len == size;
}

/* A length of `size` bytes, and that many more. */
static bool take_vector(struct span *in, size_t size, struct span *out) {
    size_t len;

    if (!take_number(in, size, &len) || len > in->len) {
        return false;
    }
    *out = span_shift(in, len);
    return true;
}

static int take_record(struct span *in, struct span *fragment) {
    size_t len;

    if ((in->len > 0 && in->ptr[0] != RECORD_HANDSHAKE) ||
        (in->len > 1 && in->ptr[1] != VERSION_MAJOR)) {
        return -EPROTO;
    }
    span_shift(in, 3);
    if (!take_number(in, 2, &len)) {
        return -EAGAIN;
    }
    if (len == 0 || len > RECORD_MAX) {
        return -EPROTO;
    }
    *fragment = span_shift(in, len);
    return fragment->len == len ? 0 : -EAGAIN;
}

/* Nothing may share the hello's last record: it could be a second one. */
static int find_body(struct span message, struct span *body) {
    size_t type, len;

    if (take_number(&message, 1, &type) && type != CLIENT_HELLO) {
        return -EPROTO;
    }
    if (!take_number(&message, 3, &len)) {
        return -EAGAIN;
    }
    if (len > HELLO_MAX) {
        return -EMSGSIZE;
    }
    *body = message;
    return message.len < len ? -EAGAIN : message.len > len ? -EPROTO : 0;
}

/* A list, in theory. Servers differ over which of two they would take, so it must hold one. */
static bool parse_server_name(struct span extension, struct span *name) {
    struct span list;
    size_t type;

    if (!take_vector(&extension, 2, &list) || extension.len > 0 || !take_number(&list, 1, &type) ||
        type != HOST_NAME || !take_vector(&list, 2, name) || list.len > 0) {
        return false;
    }
    for (size_t i = 0; i < name->len; i++) {
        if ((unsigned char)name->ptr[i] <= ' ' || (unsigned char)name->ptr[i] > '~') {
            return false;
        }
    }
    return name->len > 0 && name->len <= NETWORK_NAME_MAX;
}

static bool parse_body(struct span body, struct span *name) {
    struct span session, ciphers, compressions, extensions = {0}, extension;
    size_t major, type;

    if (!take_number(&body, 1, &major) || major != VERSION_MAJOR) {
        return false;
    }
    span_shift(&body, 1 + RANDOM_SIZE);
    if (!take_vector(&body, 1, &session) || session.len > SESSION_ID_MAX ||
        !take_vector(&body, 2, &ciphers) || ciphers.len == 0 || ciphers.len % 2 != 0 ||
        !take_vector(&body, 1, &compressions) || compressions.len == 0 ||
        (body.len > 0 && !take_vector(&body, 2, &extensions)) || body.len > 0) {
        return false;
    }
    while (extensions.len > 0) {
        if (!take_number(&extensions, 2, &type) || !take_vector(&extensions, 2, &extension)) {
            return false;
        }
        if (type == EXTENSION_SERVER_NAME &&
            (name->len > 0 || !parse_server_name(extension, name))) {
            return false;
        }
    }
    return true;
}

int hello_parse(struct span in, char name[NETWORK_NAME_MAX + 1]) {
    SCOPED(buf) struct buf message = BUF_INIT(HELLO_MAX);
    struct span records = span_head(in, HELLO_MAX), fragment, body, found = span_of("");
    int r;

    while ((r = take_record(&records, &fragment)) == 0) {
        buf_add(&message, fragment);
        if ((r = find_body(buf_span(&message), &body)) != -EAGAIN) {
            break;
        }
    }
    if (r < 0) {
        return r == -EAGAIN && in.len >= HELLO_MAX ? -EMSGSIZE : r;
    }
    if (!parse_body(body, &found)) {
        return -EPROTO;
    }
    snprintf(name, NETWORK_NAME_MAX + 1, "%.*s", SPAN_ARG(found));
    return 0;
}
