/*
 * manifest.h - the pod and the Job of a sandbox, as data. Nothing here does I/O.
 */
#pragma once

#include "base/json.h"
#include "runtime/spec.h"

#define MANIFEST_CONTAINER "sandbox"
#define MANIFEST_LABEL "hutch.sandbox"

/* `is_restricted` is that level of the Pod Security Standards, and the other is "baseline". */
json_t *manifest_pod(const struct spec *spec, const char *image, const char *id,
                     bool is_restricted);

/* Whether the user has, by a flag or a patch. */
bool manifest_names_memory(const json_t *pod);

/* Gives the pod the default limit, unless one of the namespace's LimitRanges is about memory. */
void manifest_limit_memory(json_t *pod, const json_t *ranges, uint64_t bytes);

/* The cluster ends the Job after `deadline_ms`, unless that is lifted, and removes it once ended.
 */
json_t *manifest_job(const char *name, const char *id, const json_t *pod, uint64_t deadline_ms);

json_t *manifest_labels(const char *id);
