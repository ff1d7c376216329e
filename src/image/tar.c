#include "image/tar.h"

#include <inttypes.h>

#include "base/zlib.h"
#include "core/mem.h"
#include "image/gzip.h"
#include "image/libarchive.h"
#include "image/limits.h"

/* Two readers are stacked, since libarchive does not show what passes between its own stages. */
struct tar {
    struct source source;
    struct archive *decompressor, *parser;
    struct hasher hasher;
    struct gzip_check gzip;
    bool checks_gzip;
    struct budget *budget;
    const struct cancel *cancel;
    uint64_t packed_bytes, plain_bytes;
    uint64_t declared_bytes; /* by the headers, which tell of a bomb before it is read */
    uint64_t spent_bytes;
    uint64_t entry_size;
    bool has_ended;
    struct err failure; /* the first, which libarchive would put in words of its own */
};

int budget_spend(struct budget *budget, uint64_t bytes, uint64_t entries, struct err *e) {
    if (bytes > IMAGE_BYTES_MAX ||
        atomic_fetch_add(&budget->bytes, bytes) + bytes > IMAGE_BYTES_MAX) {
        return err_set(e, -EFBIG, "the image is too large: the limit is %" PRIu64 " GiB unpacked",
                       IMAGE_BYTES_MAX >> 30);
    }
    if (atomic_fetch_add(&budget->entries, entries) + entries > IMAGE_ENTRIES_MAX) {
        return err_set(e, -EFBIG, "the image has too many files: the limit is %d",
                       IMAGE_ENTRIES_MAX);
    }
    return 0;
}

static int fail(struct tar *tar, struct archive *reader, struct err *e) {
    const char *why = libarchive.archive_error_string(reader);

    if (tar->failure.code == 0) {
        err_set(&tar->failure, -EBADMSG, "it is damaged, or is no tar: %s",
                why ? why : "it ends too soon");
    }
    *e = tar->failure;
    return e->code;
}

static int spend(struct tar *tar, uint64_t entries, struct err *e) {
    uint64_t before = tar->spent_bytes;

    tar->spent_bytes = MAX(tar->plain_bytes, tar->declared_bytes);
    if (tar->plain_bytes > IMAGE_EXPANSION_FREE + tar->packed_bytes * IMAGE_EXPANSION_MAX) {
        return err_set(e, -EFBIG,
                       "it unpacks to over %" PRIu64 " GiB and %d times its size, which is the "
                       "limit. If that is meant, import it uncompressed",
                       IMAGE_EXPANSION_FREE >> 30, IMAGE_EXPANSION_MAX);
    }
    return budget_spend(tar->budget, tar->spent_bytes - before, entries, e);
}

static la_ssize_t read_packed(struct archive *reader, void *context, const void **out) {
    struct tar *tar = context;
    struct span piece = {0};
    struct err e;

    (void)reader;
    int r = tar->has_ended ? 0 : tar->source.read(tar->source.context, &piece, &e);
    if (r < 0) {
        tar->failure = e;
    }
    tar->has_ended = r <= 0;
    tar->packed_bytes += piece.len;
    gzip_add_packed(&tar->gzip, piece);
    *out = piece.ptr;
    return r < 0 ? -1 : (la_ssize_t)piece.len;
}

static la_ssize_t read_plain(struct archive *reader, void *context, const void **out) {
    struct tar *tar = context;
    size_t len = 0;
    la_int64_t offset;

    (void)reader;
    if (!tar->decompressor) {
        return 0;
    }
    int r = libarchive.archive_read_data_block(tar->decompressor, out, &len, &offset);
    if (r == ARCHIVE_EOF && tar->failure.code == 0) {
        libarchive.archive_read_free(mem_take(&tar->decompressor));
        return 0;
    }
    if (r != ARCHIVE_OK || tar->failure.code < 0) {
        return fail(tar, tar->decompressor, &(struct err){0});
    }
    tar->plain_bytes += len;
    hasher_add(&tar->hasher, (struct span){*out, len});
    if (tar->checks_gzip) {
        gzip_add_plain(&tar->gzip, (struct span){*out, len});
    }
    return spend(tar, 0, &tar->failure) < 0 || cancel_check(tar->cancel, &tar->failure) < 0
               ? -1
               : (la_ssize_t)len;
}

static int open_decompressor(struct tar *tar, struct err *e) {
    struct archive *reader = tar->decompressor = libarchive.archive_read_new();
    struct archive_entry *whole;

    libarchive.archive_read_support_filter_gzip(reader);
    libarchive.archive_read_support_filter_zstd(reader);
    libarchive.archive_read_support_filter_xz(reader);
    libarchive.archive_read_support_filter_bzip2(reader);
    libarchive.archive_read_support_format_raw(reader);
    libarchive.archive_read_support_format_empty(reader);
    if (libarchive.archive_read_open(reader, tar, NULL, read_packed, NULL) != ARCHIVE_OK) {
        return fail(tar, reader, e);
    }
    tar->checks_gzip &= libarchive.archive_filter_code(reader, 0) == ARCHIVE_FILTER_GZIP;
    if (tar->checks_gzip && zlib_load(e) < 0) {
        return e->code;
    }
    int r = libarchive.archive_read_next_header(reader, &whole);
    if (r == ARCHIVE_EOF) {
        libarchive.archive_read_free(mem_take(&tar->decompressor));
    }
    return r == ARCHIVE_OK || r == ARCHIVE_EOF ? 0 : fail(tar, reader, e);
}

static int open_parser(struct tar *tar, struct err *e) {
    struct archive *reader = tar->parser = libarchive.archive_read_new();

    libarchive.archive_read_support_format_tar(reader);
    libarchive.archive_read_support_format_empty(reader);
    return libarchive.archive_read_open(reader, tar, NULL, read_plain, NULL) == ARCHIVE_OK
               ? 0
               : fail(tar, reader, e);
}

int tar_open(struct source source, const char *like, struct budget *budget,
             const struct cancel *cancel, struct tar **out, struct err *e) {
    SCOPED(tar) struct tar *tar = xcalloc(1, sizeof *tar);

    *tar =
        (struct tar){.source = source, .checks_gzip = !*like, .budget = budget, .cancel = cancel};
    if (libarchive_load(e) < 0 || hasher_begin(&tar->hasher, like, e) < 0 ||
        open_decompressor(tar, e) < 0 || open_parser(tar, e) < 0) {
        return e->code;
    }
    *out = mem_take(&tar);
    return 0;
}

void tar_drop(struct tar **tar) {
    if (!*tar) {
        return;
    }
    if ((*tar)->parser) {
        libarchive.archive_read_free((*tar)->parser);
    }
    if ((*tar)->decompressor) {
        libarchive.archive_read_free((*tar)->decompressor);
    }
    hasher_drop(&(*tar)->hasher);
    free(*tar);
}

/* What follows the last entry counts for the digest, and a source checks itself at its end. */
static int drain(struct tar *tar, struct err *e) {
    const void *bytes;

    while (tar->failure.code == 0 && read_plain(NULL, tar, &bytes) > 0) {
    }
    while (tar->failure.code == 0 && read_packed(NULL, tar, &bytes) > 0) {
    }
    if (tar->failure.code < 0) {
        return fail(tar, tar->parser, e);
    }
    return tar->checks_gzip ? gzip_judge(&tar->gzip, e) : 0;
}

int tar_next(struct tar *tar, struct tar_entry *out, struct err *e) {
    struct archive_entry *entry;

    /* It warns of a name that is not ASCII, and gives its bytes as they are. */
    int r = libarchive.archive_read_next_header(tar->parser, &entry);
    if (r == ARCHIVE_EOF) {
        return drain(tar, e);
    }
    if (r != ARCHIVE_OK && r != ARCHIVE_WARN) {
        return fail(tar, tar->parser, e);
    }
    const char *path = libarchive.archive_entry_pathname(entry);
    const char *linked = libarchive.archive_entry_hardlink(entry);
    const char *target = linked ? linked : libarchive.archive_entry_symlink(entry);
    tar->entry_size = MIN((uint64_t)libarchive.archive_entry_size(entry), IMAGE_BYTES_MAX + 1);
    tar->declared_bytes += tar->entry_size;
    *out = (struct tar_entry){
        .path = path ? path : "",
        .target = target ? target : "",
        .is_hard_link = linked != NULL,
        .mode = libarchive.archive_entry_mode(entry),
        .mtime = {libarchive.archive_entry_mtime(entry),
                  libarchive.archive_entry_mtime_nsec(entry)},
        .size = tar->entry_size,
    };
    return spend(tar, 1, e) < 0 ? e->code : 1;
}

int tar_read(struct tar *tar, struct span *out, uint64_t *offset, struct err *e) {
    const void *bytes = NULL;
    size_t len = 0;
    la_int64_t at = 0;

    int r = libarchive.archive_read_data_block(tar->parser, &bytes, &len, &at);
    if (r != ARCHIVE_OK) {
        return r == ARCHIVE_EOF ? 0 : fail(tar, tar->parser, e);
    }
    if ((uint64_t)at > tar->entry_size || len > tar->entry_size - (uint64_t)at) {
        return err_set(e, -EBADMSG, "it is damaged: a sparse file has a piece beyond its end");
    }
    *out = (struct span){bytes, len};
    *offset = (uint64_t)at;
    return 1;
}

uint64_t tar_finish(struct tar *tar, char digest[DIGEST_SIZE]) {
    hasher_end(&tar->hasher, digest);
    return tar->spent_bytes;
}
