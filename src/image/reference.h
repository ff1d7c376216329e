/*
 * reference.h - an image's name, as Docker reads it. No I/O.
 */
#pragma once

#include "core/err.h"

/* Starts zeroed. */
struct reference {
    char *registry;   /* "docker.io" unless it names one */
    char *repository; /* with "library/" where Docker adds it */
    char *tag;        /* "latest" unless it names a tag or a digest; NULL with a digest alone */
    char *digest;     /* or NULL */
};

void reference_drop(struct reference *reference);

int reference_parse(const char *text, struct reference *out, struct err *e);

/* The shortest name that means the same, with its tag: "debian:12". The caller frees it. */
char *reference_format(const struct reference *reference);
