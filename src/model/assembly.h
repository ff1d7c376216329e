/*
 * assembly.h - put a message together from the pieces that a provider finds in a stream. No I/O.
 *
 * Servers agree on little here: ids and indexes may be missing or repeated, arguments may be a
 * string in pieces, an object or nothing, and thinking and calls may be written out in the text.
 */
#pragma once

#include "model/think.h"

#define ASSEMBLY_BYTES_MAX (32 * MIB)
#define ASSEMBLY_CALLS_MAX 4096

enum ending {
    ENDING_NONE, /* the server has not said that this is all */
    ENDING_WHOLE,
    ENDING_CAP,    /* cut off by a limit on output, or by one that is not known */
    ENDING_WINDOW, /* cut off by the context window */
    ENDING_FILTERED,
};

struct partial_call;

struct assembly {
    /* The provider fills these in. */
    struct usage usage;
    enum ending ending;
    json_t *echo;  /* an object; its member "calls" is the assembly's */
    json_t *block; /* borrowed: the part of the echo that is arriving */

    const struct model_request *request;
    struct think think;
    struct buf text, reasoning;
    struct partial_call *calls;
    size_t call_count;
    size_t bytes;
    struct {
        json_t *object;
        const char *key;
        struct buf text;
    } open; /* see assembly_extend() */
};

#define ASSEMBLY_INIT(its_request)                                \
    ((struct assembly){.echo = json_object(),                     \
                       .request = (its_request),                  \
                       .think = THINK_INIT(ASSEMBLY_BYTES_MAX),   \
                       .text = BUF_INIT(ASSEMBLY_BYTES_MAX),      \
                       .reasoning = BUF_INIT(ASSEMBLY_BYTES_MAX), \
                       .open.text = BUF_INIT(ASSEMBLY_BYTES_MAX)})

void assembly_drop(struct assembly *assembly);

/* Both stream what they are given. */
void assembly_add_text(struct assembly *assembly, struct span text);
void assembly_add_reasoning(struct assembly *assembly, struct span text);

struct call_piece {
    json_int_t index;        /* -1 for none */
    const char *id, *name;   /* empty for none */
    const json_t *arguments; /* more of their text, all of them as an object, or NULL */
    const json_t *extra;     /* for the echo, as {"at": the call's place, "extra"}; or NULL */
};

void assembly_add_call(struct assembly *assembly, const struct call_piece *piece);

/* A copy for the echo, counted against the limit. */
json_t *assembly_keep(struct assembly *assembly, const json_t *value);

/* The echo's list of that name, made on first use. */
json_t *assembly_echo_list(struct assembly *assembly, const char *key);

/* Adds to a string in the echo, which shows there only later. `key` must be a literal. */
void assembly_extend(struct assembly *assembly, json_t *object, const char *key, struct span more);

/* Fails once the limits are passed. */
int assembly_check(const struct assembly *assembly, struct err *e);

/* Fails if what came is less than a whole message. */
int assembly_finish(struct assembly *assembly, struct message *out, struct err *e);
