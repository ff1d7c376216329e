/*
 * dockerfile.h - which images a Dockerfile draws on, so that a build has their logins. No I/O.
 *
 * The engine alone judges the file. What is misread here costs a login, and nothing else.
 */
#pragma once

#include "core/span.h"
#include "core/strv.h"

#define DOCKERFILE_NAMES_MAX 256

/* What FROM and --from name, stages too, with the defaults of ARG filled in. The caller drops the
 * list. */
struct strv dockerfile_images(struct span text);
