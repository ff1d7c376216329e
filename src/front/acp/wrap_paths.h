/*
 * wrap_paths.h - paths and file:// URIs, between an editor and a wrapped agent.
 *
 * An editor opens what it is shown. So beyond session/pathmap.h, a path from inside must not lead
 * on the host, by a link, to anything that the sandbox cannot see. Every result is the caller's to
 * free, and is NULL if the other side has no such place.
 */
#pragma once

#include "session/project.h"

struct wrap_paths {
    const struct project *project;
    char *spelled, *real; /* the editor's folder, if it calls that by way of a link */
};

void wrap_paths_drop(struct wrap_paths *paths);

/* Makes paths on their way out begin as the editor spells this folder. */
void wrap_paths_follow_spelling(struct wrap_paths *paths, const char *folder);

char *wrap_path_in(const struct wrap_paths *paths, struct span on_host);
char *wrap_uri_in(const struct wrap_paths *paths, struct span uri);

/* A relative path starts from `cwd`, which is inside. */
char *wrap_path_out(const struct wrap_paths *paths, const char *cwd, struct span inside);
char *wrap_uri_out(const struct wrap_paths *paths, struct span uri);

/* For a path that came out: whether it is read-only inside, or one that git or hutch obeys. */
bool wrap_path_is_guarded(const struct wrap_paths *paths, const char *on_host);

/* Only the spelling: absolute and plain, and NULL if it holds a NUL or is too long. */
char *wrap_path_absolute(const char *cwd, struct span path);
