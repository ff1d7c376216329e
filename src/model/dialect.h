/*
 * dialect.h - what to ask of one server, and what it has turned out to refuse. No I/O.
 *
 * No list of servers stays true for long. So a request starts out in the commonest form, and each
 * refusal that names a part of it leads to a concession, which lasts for the conversation.
 */
#pragma once

#include "base/notice.h"
#include "model/model.h"

enum concession {
    CONCEDE_CAP_NAME = 1 << 0, /* max_completion_tokens for max_tokens */
    CONCEDE_CAP = 1 << 1,
    CONCEDE_USAGE = 1 << 2,
    CONCEDE_TEMPERATURE = 1 << 3,
    CONCEDE_REASONING_ALWAYS = 1 << 4, /* in every assistant message, whoever wrote it */
    CONCEDE_SIGNATURE_ALWAYS = 1 << 5,
    CONCEDE_THINKING_KIND = 1 << 6, /* the other of Anthropic's two */
    CONCEDE_EFFORT = 1 << 7,
    CONCEDE_CACHING = 1 << 8,
    CONCEDE_ECHO = 1 << 9,
    CONCEDE_IMAGES = 1 << 10,
};

#define DIALECT_BLIND "the model cannot see images; it is told that they were left out"

struct dialect {
    const char *model;
    const char *server;  /* its base URL: an echo goes back only to where it came from */
    const char *effort;  /* NULL for the server's own */
    double temperature;  /* negative for the server's own */
    uint64_t output_max; /* 0 for no limit that we know of */
    unsigned conceded;
    json_t *spurned; /* single echoes and lists of images that the server will not take */
};

void dialect_drop(struct dialect *dialect);
struct dialect dialect_copy(const struct dialect *dialect);

/* What the server is to get back with this message, or NULL. */
const json_t *dialect_echo(const struct dialect *dialect, const struct message *message);

/* The message's images, unless the server refuses them; `note` is then what the model is told. */
const json_t *dialect_images(const struct dialect *dialect, const struct message *message,
                             const char **note);

struct remedy {
    enum notice_kind kind;
    const char *news; /* for the user */
};

/* Makes the next concession, from `*next` on, that the refusal's words may call for. It need not
 * change the request; the caller then takes it back and asks for another. NULL if none is left. */
const struct remedy *dialect_concede(struct dialect *dialect, const struct model_request *request,
                                     const char *refusal, size_t *next);
