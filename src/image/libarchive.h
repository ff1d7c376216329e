/*
 * libarchive.h - libarchive's functions, loaded on first use. It only ever reads for us.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/library.h"

/* clang-format off */
#define LIBARCHIVE_FUNCTIONS(X) \
    X(archive_entry_hardlink) X(archive_entry_mode) X(archive_entry_mtime) \
    X(archive_entry_mtime_nsec) X(archive_entry_pathname) X(archive_entry_size) \
    X(archive_entry_symlink) X(archive_error_string) X(archive_filter_code) \
    X(archive_read_data_block) \
    X(archive_read_free) X(archive_read_new) X(archive_read_next_header) X(archive_read_open) \
    X(archive_read_support_filter_bzip2) X(archive_read_support_filter_gzip) \
    X(archive_read_support_filter_xz) X(archive_read_support_filter_zstd) \
    X(archive_read_support_format_empty) X(archive_read_support_format_raw) \
    X(archive_read_support_format_tar)
/* clang-format on */

struct libarchive {
    LIBARCHIVE_FUNCTIONS(LIBRARY_MEMBER)
};

/* Written once, by libarchive_load(). */
extern struct libarchive libarchive;

/* From any thread, any number of times. */
int libarchive_load(struct err *e);
