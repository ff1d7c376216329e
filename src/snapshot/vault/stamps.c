#include "snapshot/vault/stamps.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/mem.h"

/* The number is that of the format. Records are in the machine's byte order. */
#define STAMPS_FILE "stamps-1"
#define STAMPS_DRAFT STAMPS_FILE ".new"

#define RECORDS_MAX (4 * (size_t)SCAN_COUNT_MAX)

static_assert(sizeof(struct stamp_record) == 64, "a record has no padding");

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t len) {
    const char *at = bytes;
    uint64_t word;

    for (; len >= sizeof word; len -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 1; len > 0; len--) {
        word = word << 8 | (unsigned char)*at++;
    }
    return mix(hash, word);
}

/* Two paths with one hash are still told apart by their inodes. */
uint64_t stamps_hash_path(uint64_t folder_hash, const char *name) {
    return mix_bytes(mix(folder_hash, '/'), name, strlen(name));
}

static uint32_t checksum(const struct stamp_record *record) {
    return (uint32_t)mix_bytes(1, record, offsetof(struct stamp_record, check));
}

static uint32_t *find_slot(const struct stamps *stamps, uint64_t path_hash) {
    for (uint64_t at = path_hash;; at++) {
        uint32_t *slot = &stamps->slots[at & (stamps->slot_count - 1)];
        if (*slot == 0 || stamps->records[*slot - 1].path_hash == path_hash) {
            return slot;
        }
    }
}

/* The file is appended to or replaced but never cut short, so it is safe to map. */
static void map_records(struct stamps *stamps) {
    SCOPED(fd) int fd = openat(stamps->dir_fd, STAMPS_FILE, O_RDONLY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return;
    }
    size_t count = (size_t)st.st_size / sizeof *stamps->records;
    if (count == 0 || count > RECORDS_MAX) {
        return;
    }
    const void *records =
        mmap(NULL, count * sizeof *stamps->records, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (records != MAP_FAILED) {
        stamps->records = records;
        stamps->count = count;
    }
}

void stamps_load(int dir_fd, struct stamps *out) {
    *out = (struct stamps){dir_fd, .slot_count = 1, .fresh = BUF_INIT(SIZE_MAX)};
    map_records(out);
    while (out->slot_count < 2 * out->count) {
        out->slot_count *= 2;
    }
    out->slots = xcalloc(out->slot_count, sizeof *out->slots);
    for (size_t i = 0; i < out->count; i++) {
        *find_slot(out, out->records[i].path_hash) = (uint32_t)i + 1;
    }
}

void stamps_drop(struct stamps *stamps) {
    if (stamps->records) {
        munmap((void *)stamps->records, stamps->count * sizeof *stamps->records);
    }
    free(stamps->slots);
    buf_drop(&stamps->fresh);
    *stamps = (struct stamps){0};
}

const struct oid *stamps_find(const struct stamps *stamps, uint64_t path_hash,
                              const struct scan_stamp *stamp) {
    uint32_t number = *find_slot(stamps, path_hash);
    const struct stamp_record *record = number > 0 ? &stamps->records[number - 1] : NULL;

    return record && scan_stamp_equal(&record->stamp, stamp) && record->check == checksum(record)
               ? &record->id
               : NULL;
}

bool stamps_are_stale(const struct stamps *stamps, size_t in_use) {
    return stamps->count == 0 || stamps->count > in_use + in_use / 4 + 256;
}

void stamps_add(struct stamps *stamps, uint64_t path_hash, const struct scan_stamp *stamp,
                const struct oid *id) {
    struct stamp_record record = {path_hash, *stamp, *id};

    record.check = checksum(&record);
    buf_add(&stamps->fresh, (struct span){(const char *)&record, sizeof record});
}

/* A write that was cut short has left a part of a record, which must not shift those after it. */
static void append(const struct stamps *stamps) {
    static const char filler[sizeof(struct stamp_record)];
    SCOPED(fd) int fd = openat(stamps->dir_fd, STAMPS_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
    struct stat st;

    if (fd >= 0 && fstat(fd, &st) == 0 &&
        fd_write_all(fd, (struct span){filler, -(size_t)st.st_size % sizeof filler}) == 0) {
        fd_write_all(fd, buf_span(&stamps->fresh));
    }
}

void stamps_save(const struct stamps *stamps, bool replace) {
    if (stamps->fresh.len == 0) {
        return;
    }
    if (!replace) {
        append(stamps);
        return;
    }
    /* Whoever else is writing a draft has lost it; or renames ours, whose records are sound too. */
    unlinkat(stamps->dir_fd, STAMPS_DRAFT, 0);
    SCOPED(fd)
    int fd = openat(stamps->dir_fd, STAMPS_DRAFT,
                    O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (fd >= 0) {
        fd_write_all(fd, buf_span(&stamps->fresh));
        renameat(stamps->dir_fd, STAMPS_DRAFT, stamps->dir_fd, STAMPS_FILE);
    }
}
