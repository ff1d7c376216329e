/*
 * document.h - text files as people really save them: with a byte order mark, with CRLF, or in the
 * UTF-16 that Windows tools write.
 */
#pragma once

#include "base/cancel.h"
#include "core/buf.h"

enum encoding {
    ENCODING_UTF8,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
};

/* Tells by the byte order mark, and removes it. */
enum encoding document_encoding(struct span *text);

/* As utf8_decode(), but a NUL is no character either: it is what UTF-32, or UTF-16 without its
 * mark, looks like. */
size_t document_decode(struct span text, enum encoding encoding, uint32_t *code_point);

/* Adds `bytes` to `out` as plain UTF-8 with LF line endings. `name` is for messages. */
int document_convert(const char *name, struct span bytes, struct buf *out, struct err *e);

/* Adds a file or a pipe, or stdin for "-", in the same way. */
int document_read(const char *path, const struct cancel *cancel, struct buf *out, struct err *e);

/* The same, with the bytes left as they are. */
int document_read_bytes(const char *path, const struct cancel *cancel, struct buf *out,
                        struct err *e);

/* What to call it in a message. */
const char *document_name(const char *path);

/* Whether this is a shell's name for one of our descriptors, which may have no real path. */
bool document_is_descriptor(const char *path);

/* Whether it may be readable only once, so that a dry run must leave it for the real one. */
bool document_is_stream(const char *path);
