/*
 * sieve.h - all that a wrapped agent may say to the editor, as tables of fields.
 *
 * Nothing passes because it was not recognised. A message is built anew from the fields that are
 * listed and have the right type, so `_meta`, extensions and whatever the protocol gains later stay
 * behind. What would make an editor run or open something outside the sandbox becomes text.
 */
#pragma once

#include "base/json.h"
#include "front/acp/places.h"

/* Starts the id of each of the agent's tool calls, so that it cannot rewrite one of ours. */
#define SIEVE_CALL_PREFIX "agent:"

/* Starts the name of each answer to its questions, so that it cannot pass one off as ours. */
#define SIEVE_LABEL "Agent: "

/* For one message. */
struct sieve {
    const struct places *places;
    const char *cwd;                  /* inside, for relative paths */
    struct wrap_terminals *terminals; /* whose output stands in for them; may be NULL */
    unsigned terminals_shown;
    const char *misfit; /* the required field that was last found missing or wrong */
};

enum {
    FIELD_REQUIRED = 1 << 0,
    FIELD_LIST = 1 << 1, /* of such values; those that do not fit are left out */
    FIELD_NULLABLE = 1 << 2,
};

/* A table ends with a row of zeros. */
struct field {
    const char *name;

    /* Returns a new value, or NULL if this one does not fit. */
    json_t *(*take)(struct sieve *sieve, const void *detail, json_t *value);
    unsigned flags;
    const void *detail;
};

/* A table of them ends with a row of zeros, too. */
struct variant {
    const char *tag;
    const struct field *fields;
};

/* The ways to take a value. `detail` counts only where it has a name. */
json_t *sieve_object(struct sieve *sieve, const void *fields, json_t *value);
json_t *sieve_word(struct sieve *sieve, const void *words_between_commas, json_t *value);
json_t *sieve_text(struct sieve *sieve, const void *detail, json_t *value);
json_t *sieve_count(struct sieve *sieve, const void *detail, json_t *value);
json_t *sieve_number(struct sieve *sieve, const void *detail, json_t *value);
json_t *sieve_flag(struct sieve *sieve, const void *detail, json_t *value);
json_t *sieve_data(struct sieve *sieve, const void *detail, json_t *value);
json_t *sieve_path(struct sieve *sieve, const void *detail, json_t *value);

/* An object whose member `key` says which fields it has. */
json_t *sieve_variant(struct sieve *sieve, const char *key, const struct variant *variants,
                      json_t *value);

/* A content block, and an item of a tool call's content: content.c. */
json_t *sieve_block(struct sieve *sieve, const void *detail, json_t *value);
json_t *sieve_call_content(struct sieve *sieve, const void *detail, json_t *value);

/* For sieve_object(), the params and results themselves: shapes.c. */
extern const struct field shape_update[], shape_permission[], shape_empty[], shape_initialized[],
    shape_new_session[], shape_old_session[], shape_sessions[], shape_options[], shape_stop[];
