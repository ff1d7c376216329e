/*
 * names.h - what can be told of a snapshot's paths from their spelling alone.
 */
#pragma once

#include "core/span.h"

bool names_is_beneath(const char *path, const char *folder);

const char *names_last(const char *path);

/* Whether a tree may hold the path, and no file system takes a part of it for ".git". */
bool names_may_be_written(const char *path);
