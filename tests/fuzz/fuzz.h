/*
 * fuzz.h - what the targets share. A target takes any bytes, and aborts if a promise is broken.
 *
 * In any input, @@N:TEXT@@ stands for N times TEXT, so that a short one can reach a limit.
 */
#pragma once

#include "core/buf.h"

/* Each has a function fuzz_NAME(), and inputs in corpus/NAME.txt. */
/* clang-format off */
#define FUZZ_TARGETS(X) \
    X(frames) X(flow) X(messages) X(trunk) X(parcel) X(sse) X(openai) X(anthropic) \
    X(dns) X(greeting) X(hello) X(exchange) X(websocket) X(engine) \
    X(toml) X(schema) X(ignore) X(glob) X(regex) X(markdown) X(keys) X(screen) \
    X(git) X(picture) X(encodings) X(skill) X(record) X(addresses) X(lines) X(edit)
/* clang-format on */

#define FUZZ_DECLARE(name) void fuzz_##name(struct span input);
FUZZ_TARGETS(FUZZ_DECLARE)

struct fuzz_target {
    const char *name;
    void (*run)(struct span input);
};

/* Ends with a zeroed one. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_run(const struct fuzz_target *target, struct span input);

#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define CHECK_SAME(a, b) fuzz_compare(__FILE__, __LINE__, (a), (b))

_Noreturn void fuzz_fail(const char *file, int line, const char *promise);
void fuzz_compare(const char *file, int line, struct span a, struct span b);

/* Writes bytes on one line, as the corpus has them. */
void fuzz_spell(FILE *out, struct span bytes);

#define ROOMY_BUF BUF_INIT(256 * MIB)

/* These take from the front of an input, and find zeroes past its end. */
uint32_t take_number(struct span *input, size_t size);
char *take_line(struct span *input); /* to free; it ends at a NUL, if there is one */

/* An input as it arrives. Each piece has an allocation of its own, so a sanitizer sees any look
 * past its end, or back at an earlier one. */
struct pieces {
    struct span rest;
    size_t len_max; /* SIZE_MAX for all at once */
    uint64_t state;
    char *piece;
};

bool pieces_next(struct pieces *pieces, struct span *out);

/* Feeds a parser, and adds to `story` all that came of it. */
typedef void player(struct pieces *pieces, struct buf *story);

void play_whole(struct span input, player *play, struct buf *story);

/* Plays the input whole, and in pieces. Both must tell the same story. */
void check_any_split(struct span input, player *play);

/* Adds the text with the line endings of Windows. */
void add_with_crlf(struct buf *out, struct span text);

/* Valid UTF-8, with nothing that a terminal obeys but tabs and newlines. */
bool is_harmless(struct span text);
