/*
 * places.h - paths and file:// URIs, between an editor and a sandbox.
 *
 * An editor opens what it is shown. So beyond session/pathmap.h, a path from inside must not lead
 * on the host, by a link, to anything that the sandbox cannot see. Every result is the caller's to
 * free, and is NULL if the other side has no such place.
 */
#pragma once

#include "session/project.h"

struct places {
    const struct project *project;
    char *spelled, *real; /* the editor's folder, if it calls that by way of a link */
};

void places_drop(struct places *places);

/* Makes paths on their way out begin as the editor spells this folder. */
void places_follow_spelling(struct places *places, const char *folder);

char *places_in(const struct places *places, struct span on_host);
char *places_uri_in(const struct places *places, struct span uri);

/* The path inside for a URI. `selection` is what followed its path, such as "#L3:9". */
char *places_in_by_uri(const struct places *places, struct span uri, struct span *selection);

/* A relative path starts from `cwd`, which is inside. */
char *places_out(const struct places *places, const char *cwd, struct span inside);
char *places_uri_out(const struct places *places, struct span uri);

/* For a path that came out: whether it is read-only inside, or one that git or hutch obeys. */
bool places_is_guarded(const struct places *places, const char *on_host);

/* Only the spelling: absolute and plain, and NULL if it holds a NUL or is too long. */
char *places_absolute(const char *cwd, struct span path);
