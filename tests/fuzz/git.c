/*
 * git.c - the files of a repository that the host reads after a sandbox may have written them.
 */
#include "fuzz.h"

#include "core/mem.h"
#include "fs/staged.h"
#include "git/config.h"
#include "git/path.h"

/* What is written of a config reads back as the same entries, so no value can start another. */
static void check_config(struct span text) {
    SCOPED(git_config) struct git_config first = {0};
    SCOPED(git_config) struct git_config second = {0};
    SCOPED(buf) struct buf written = ROOMY_BUF;

    git_config_parse(text, &first);
    git_config_write(&first, &written);
    CHECK(git_config_parse(buf_span(&written), &second) && first.count == second.count);
    for (size_t i = 0; i < first.count; i++) {
        const struct git_entry *a = &first.items[i], *b = &second.items[i];

        CHECK_SAME(span_of(a->key), span_of(b->key));
        CHECK(!a->value == !b->value && git_entry_is_include(a) == git_entry_is_include(b));
        CHECK(!a->value || strcmp(a->value, b->value) == 0);
    }
}

static void check_pointer(struct span text) {
    SCOPED(mem) char *path = git_pointer_parse(text, "gitdir: ");
    SCOPED(mem) char *joined = path ? git_path_join("/a/b", path) : NULL;

    CHECK(!joined || (*joined == '/' && !strstr(joined, "/../") && !strstr(joined, "//") &&
                      !span_ends(span_of(joined), "/..")));
}

/* An index that is in order, as git's own are, has each of its paths and their folders. */
static void check_index(struct span index) {
    SCOPED(staged) struct staged staged = {0};
    bool is_sorted = true;

    staged_parse(index, &staged);
    for (size_t i = 1; i < staged.count; i++) {
        is_sorted &= strcmp(staged.paths.ptr + staged.starts[i - 1],
                            staged.paths.ptr + staged.starts[i]) <= 0;
    }
    for (size_t i = 0; i < staged.count; i++) {
        struct span path = span_of(staged.paths.ptr + staged.starts[i]);
        struct span folder = {path.ptr, strcspn(path.ptr, "/")};

        CHECK(staged_has(&staged, path, false) || !is_sorted);
        CHECK(staged_has(&staged, folder, true) || !is_sorted || folder.len == path.len);
    }
}

void fuzz_git(struct span input) {
    check_config(input);
    check_pointer(input);
    check_index(input);
}
