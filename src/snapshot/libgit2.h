/*
 * libgit2.h - libgit2's functions, loaded on first use: libgit2.git_odb_open(&objects, folder).
 */
#pragma once

#include <git2.h>
#include <git2/sys/odb_backend.h>

#include "base/library.h"

/* clang-format off */
#define LIBGIT2_FUNCTIONS(X) \
    X(git_diff_buffers) X(git_error_last) \
    X(git_index_entrycount) X(git_index_free) X(git_index_get_byindex) X(git_index_open) \
    X(git_libgit2_init) X(git_merge_file) X(git_merge_file_result_free) \
    X(git_odb_backend_one_pack) X(git_odb_foreach) X(git_odb_free) X(git_odb_object_data) \
    X(git_odb_object_free) X(git_odb_object_size) X(git_odb_open) X(git_odb_read) \
    X(git_odb_read_header)
/* clang-format on */

struct libgit2 {
    LIBGIT2_FUNCTIONS(LIBRARY_MEMBER)
};

/* Written once, by libgit2_load(). */
extern struct libgit2 libgit2;

/* From any thread, any number of times. */
int libgit2_load(struct err *e);
