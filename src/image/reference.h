/*
 * reference.h - an image's name, as Docker reads it. No I/O.
 */
#pragma once

#include "core/err.h"

#define REFERENCE_HUB "docker.io"

/* Starts zeroed. */
struct reference {
    char *registry;   /* "docker.io" unless it names one */
    char *repository; /* with "library/" where Docker adds it */
    char *tag;        /* "latest" unless it names a tag or a digest; NULL with a digest alone */
    char *digest;     /* or NULL */
};

void reference_drop(struct reference *reference);

/* Fails with -EINVAL. Each part of a name that passes is safe in a URL. */
int reference_parse(const char *text, struct reference *out, struct err *e);

/* The shortest name that means the same, with its tag: "debian:12". Beside a digest a tag means
 * nothing, and is left out. The caller frees it. */
char *reference_format(const struct reference *reference);

/* The registry of any text, well formed or not. The caller frees it. */
char *reference_registry(const char *text);

/* Parses and formats. */
int reference_normalize(const char *text, char **out, struct err *e);
