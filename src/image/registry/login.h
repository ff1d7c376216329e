/*
 * login.h - the user's login to an image's registry, found where `docker login` keeps it.
 *
 * It goes with a pull from that one registry, and into no message: not even a credential helper's
 * output is shown.
 */
#pragma once

#include "base/cancel.h"
#include "base/notice.h"
#include "core/strv.h"

/* Zeroed for no login. */
struct login {
    char *server; /* the key that docker files it under */
    char *user;   /* NULL if the secret is an identity token */
    char *secret;
};

void login_drop(struct login *login);

/* Fails only when cancelled: a helper that is broken must not keep a public image away. */
int login_find(const char *image, const struct notifier *notifier, const struct cancel *cancel,
               struct login *out, struct err *e);

/* The header line that hands it to an engine, with its CRLF; NULL for none. The caller frees it. */
char *login_engine_field(const struct login *login);

/* The same line for a build, with the login to each registry that these images are from. */
int login_find_for_build(const struct strv *images, const struct notifier *notifier,
                         const struct cancel *cancel, char **field, struct err *e);

/* Blots a secret out of a message, in case a registry has quoted it. */
void login_conceal(const char *secret, struct err *e);
