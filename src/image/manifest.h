/*
 * manifest.h - from an index or a manifest, in OCI's form or Docker's, to the parts of the one
 * image that runs here. None of it is trusted: whatever is fetched is held to its digest and size.
 */
#pragma once

#include "base/json.h"
#include "image/digest.h"

struct descriptor {
    char digest[DIGEST_SIZE];
    uint64_t size;
};

int descriptor_expect_size(const struct descriptor *descriptor, uint64_t got, struct err *e);

/* Starts zeroed. */
struct manifest {
    struct buf config;
    struct descriptor *layers;
    size_t count;
};

void manifest_drop(struct manifest *manifest);

/* Where the documents are: a registry, or a folder. */
struct fetcher {
    int (*fetch)(void *context, const char *digest, bool is_manifest, struct buf *into,
                 struct err *e);
    void *context;
};

int manifest_check_schema(const json_t *document, struct err *e);

int manifest_resolve(const json_t *top, struct fetcher fetcher, struct manifest *out,
                     struct err *e);
