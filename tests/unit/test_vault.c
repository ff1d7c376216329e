/* What only a caller in C can do to a vault. tests/oracle/test_vault.py has the rest. */
#include "unit.h"

#include <pthread.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "snapshot/vault/tree.h"
#include "snapshot/vault/vault_private.h"

#define FLUSHERS 4

static struct vault *vault;
static struct err e;

TEST(test_paths_that_a_tree_may_hold) {
    static const struct {
        struct span path;
        bool is_valid;
    } rows[] = {
        {BYTES("a"), true},         {BYTES("a/.gitignore"), true},
        {BYTES("..."), true},       {BYTES("\xff\n"), true},
        {BYTES(""), false},         {BYTES("/a"), false},
        {BYTES("a/"), false},       {BYTES("a//b"), false},
        {BYTES("a/./b"), false},    {BYTES("../a"), false},
        {BYTES("a/.."), false},     {BYTES("a\0b"), false},
        {BYTES("a/.gIt/b"), false}, {BYTES(".git"), false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        expect_number(rows[i].path.ptr, tree_path_is_valid(rows[i].path), rows[i].is_valid);
    }
}

static enum node_kind kind_at(const struct oid *tree, const char *path) {
    struct node node;

    assert_int_equal(tree_find(vault, tree, path, &node, &e), 0);
    return node.kind;
}

static int edit(struct oid *tree, const char *path, enum node_kind kind) {
    SCOPED(changes) struct changes changes = {0};

    changes_add(&changes, path, (struct node){0}, (struct node){kind, .mode = 0700});
    return tree_edit(vault, tree, &changes, tree, &e);
}

TEST(test_edits_keep_a_tree_whole) {
    struct oid empty, tree;

    assert_int_equal(tree_empty(vault, &empty, &e), 0);
    tree = empty;
    assert_int_equal(edit(&tree, "a/b", NODE_FILE), -EINVAL);
    assert_int_equal(edit(&tree, ".git", NODE_FOLDER), -EINVAL);
    assert_int_equal(edit(&tree, "a", NODE_FOLDER), 0);
    assert_int_equal(edit(&tree, "a/b", NODE_OMITTED), 0);
    assert_int_equal(edit(&tree, "a/b/c", NODE_FILE), -EINVAL);
    assert_int_equal(edit(&tree, "a", NODE_FOLDER), 0);
    assert_int_equal(kind_at(&tree, "a/b/c/d"), NODE_OMITTED);
    assert_int_equal(kind_at(&tree, "a/c"), NODE_ABSENT);
    assert_int_equal(edit(&tree, "a", NODE_LINK), 0);
    assert_int_equal(kind_at(&tree, "a/b"), NODE_ABSENT);
    assert_int_equal(edit(&tree, "a", NODE_ABSENT), 0);
    assert_true(oid_equal(&tree, &empty));
}

#define ID "\00012345678901234567890"

TEST(test_a_forged_tree_is_refused) {
    static const struct span rows[] = {
        BYTES("100644 .." ID),  BYTES("100644 a/b" ID), BYTES("100644 .GIT" ID),
        BYTES("100644 " ID),    BYTES("160000 a" ID),   BYTES("100644 a" ID "120000 a" ID),
        BYTES("100644 a\0abc"),
    };
    struct oid tree;
    struct node node;

    assert_int_equal(
        vault_write_object(vault, OBJECT_TREE, (struct span)BYTES("100644 a" ID), &tree, &e), 0);
    assert_int_equal(kind_at(&tree, "a"), NODE_FILE);
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_int_equal(vault_write_object(vault, OBJECT_TREE, rows[i], &tree, &e), 0);
        expect_number(rows[i].ptr, tree_find(vault, &tree, "a", &node, &e), -EBADMSG);
    }
    assert_int_equal(vault_write(vault, span_of(""), &tree, &e), 0);
    assert_int_equal(tree_find(vault, &tree, "a", &node, &e), -EBADMSG);
}

TEST(test_others_see_only_what_is_flushed) {
    SCOPED(vault) struct vault *other = NULL;
    SCOPED(buf) struct buf content = BUF_INIT(4), small = BUF_INIT(3);
    SCOPED(strv) struct strv projects = {0};
    struct oid id;

    assert_int_equal(vault_open("/other", VAULT_EXISTING, &other, &e), -ENOENT);
    assert_int_equal(vault_open(vault_project(vault), VAULT_EXISTING, &other, &e), 0);
    assert_int_equal(vault_write(vault, span_of("text"), &id, &e), 0);
    assert_int_equal(vault_read(other, &id, &content, &e), -EBADMSG);
    assert_int_equal(vault_flush(vault, &e), 0);
    assert_int_equal(vault_read(other, &id, &small, &e), -EFBIG);
    assert_int_equal(vault_read(other, &id, &content, &e), 0);
    expect_text("read", &content, "text");

    assert_int_equal(vault_list(&projects, &e), 0);
    assert_int_equal(projects.count, 1);
    assert_string_equal(projects.items[0], vault_project(vault));
}

static size_t count_packs(void) {
    SCOPED(dir) DIR *dir = fdopendir(openat(vault->packs.dir_fd, ".", O_RDONLY | O_CLOEXEC));
    size_t count = 0;

    for (const struct dirent *entry; (entry = dir_next(dir));) {
        count += span_ends(span_of(entry->d_name), ".idx");
    }
    return count;
}

/* The threads that wait for a lock. One that waits for the disk is in another state. */
static size_t count_sleepers(void) {
    SCOPED(dir) DIR *dir = opendir("/proc/self/task");
    size_t count = 0;

    for (const struct dirent *entry; (entry = dir_next(dir));) {
        SCOPED(mem) char *path = xasprintf("%s/stat", entry->d_name);
        SCOPED(buf) struct buf stat = BUF_INIT(4 * KIB);
        file_read(dirfd(dir), path, &stat, &e);
        count += strstr(buf_text(&stat), ") S ") != NULL;
    }
    return count;
}

static void *flush(void *own) {
    return vault_flush(own, &(struct err){0}) == 0 ? own : NULL;
}

/* While the folder is locked, a thread that has added its pack cannot go on to merge. */
TEST(test_no_thread_adds_a_pack_while_another_is_yet_to_merge) {
    struct vault *vaults[FLUSHERS];
    pthread_t threads[FLUSHERS];
    size_t before = count_packs();
    struct oid id;

    for (size_t i = 0; i < FLUSHERS; i++) {
        assert_int_equal(vault_open(vault_project(vault), VAULT_EXISTING, &vaults[i], &e), 0);
        assert_int_equal(vault_write(vaults[i], (struct span){"abcd", i + 1}, &id, &e), 0);
    }
    assert_int_equal(flock(vault->packs.dir_fd, LOCK_EX), 0);
    for (size_t i = 0; i < FLUSHERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, flush, vaults[i]), 0);
    }
    while (count_sleepers() < FLUSHERS || count_packs() == before) {
        cancel_sleep(NULL, 1, &e);
    }
    size_t added = count_packs() - before;
    flock(vault->packs.dir_fd, LOCK_UN);
    for (size_t i = 0; i < FLUSHERS; i++) {
        void *flushed;
        pthread_join(threads[i], &flushed);
        vault_drop(&vaults[i]);
        assert_non_null(flushed);
    }
    assert_int_equal(added, 1);
    assert_int_equal(count_packs(), before + FLUSHERS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_paths_that_a_tree_may_hold),
        cmocka_unit_test(test_edits_keep_a_tree_whole),
        cmocka_unit_test(test_a_forged_tree_is_refused),
        cmocka_unit_test(test_others_see_only_what_is_flushed),
        cmocka_unit_test(test_no_thread_adds_a_pack_while_another_is_yet_to_merge),
    };
    char home[] = "/tmp/hutch-test-XXXXXX";

    if (!mkdtemp(home) || setenv("HUTCH_HOME", home, 1) < 0 ||
        vault_open("/a\nproject", VAULT_CREATE, &vault, &e) < 0) {
        return 1;
    }
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    vault_drop(&vault);
    return remove_tree(AT_FDCWD, home, NULL, &e) < 0 || failed > 0;
}
