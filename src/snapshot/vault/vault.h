/*
 * vault.h - where one project's snapshots are kept: a bare git repository of hutch's own.
 *
 * Any number of processes share it, each through a struct vault of its own, which one thread at a
 * time may use. Objects never change. No program is ever run on it, or on the project.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "core/strv.h"

#define OID_SIZE 20
#define OID_TEXT_SIZE (2 * OID_SIZE + 1)

struct oid {
    uint8_t bytes[OID_SIZE];
};

static inline bool oid_equal(const struct oid *a, const struct oid *b) {
    return memcmp(a->bytes, b->bytes, OID_SIZE) == 0;
}

void oid_format(const struct oid *id, char out[OID_TEXT_SIZE]);
bool oid_parse(struct span text, struct oid *out);

struct vault;

enum vault_access {
    VAULT_EXISTING, /* -ENOENT if the project has none */
    VAULT_CREATE,
};

/* `project` is a real path. A vault of a later format is refused, and left as it is. */
int vault_open(const char *project, enum vault_access access, struct vault **out, struct err *e);

/* What has not been flushed is lost. */
void vault_drop(struct vault **vault);

const char *vault_project(const struct vault *vault);

/* Only the user can enter it. Other modules keep their files there, in folders of their own. */
const char *vault_folder(const struct vault *vault);

/* Adds the real path of each project that has a vault, whether it still exists or not. */
int vault_list(struct strv *projects, struct err *e);

/* A file's content, or a link's target. */
int vault_read(struct vault *vault, const struct oid *id, struct buf *out, struct err *e);
int vault_write(struct vault *vault, struct span content, struct oid *out, struct err *e);

/* After this, other processes can read all that was written, and it outlasts a kill. Flush before
 * an id is noted anywhere. */
int vault_flush(struct vault *vault, struct err *e);

/* Makes all that was flushed outlast a power cut too. It is slow. */
int vault_sync(struct vault *vault, struct err *e);

/* Removes every object that none of the snapshots holds, and with no snapshots the vault itself.
 * `find_kept` is called once nobody else has the vault open, and gives an array to free. -EBUSY if
 * somebody has. */
int vault_collect(struct vault *vault,
                  int (*find_kept)(void *context, struct oid **ids, size_t *count, struct err *e),
                  void *context, uint64_t *freed_bytes, struct err *e);
