#include "core/mem.h"
#include "session/pathmap.h"
#include "unit.h"

#define NONE "(none)"

struct row {
    const char *from, *to;
};

static struct project project_with(const char *mount) {
    struct project project = {
        .path = xstrdup("/home/u/p"), .inside = xstrdup("/workspace"), .mount = mount};
    struct mounts *mounts = &project.spec.mounts;

    project.spec.project = strcmp(mount, "none") == 0 ? NULL : project.path;
    project.is_copied = strcmp(mount, "copy") == 0;
    if (project.is_copied) {
        strv_add(&project.exclusions.globs, "*.pem");
        strv_add(&project.exclusions.paths, "own");
    } else if (project.spec.project) {
        mounts_add(mounts, MOUNT_SHARED, project.path, "/workspace");
        mounts_add(mounts, MOUNT_MASK, NULL, "/workspace/own");
    }
    mounts_add(mounts, MOUNT_PRIVATE, NULL, "/workspace/build");
    mounts_add(mounts, MOUNT_PROTECTED, "/srv/data", "/data");
    mounts_add(mounts, MOUNT_SHARED, "/srv/lib", "/workspace/lib");
    return project;
}

static void expect_rows(const char *mount, char *(*map)(const struct project *, const char *),
                        const struct row *rows, size_t count) {
    SCOPED(project) struct project project = project_with(mount);

    for (size_t i = 0; i < count; i++) {
        SCOPED(mem) char *got = map(&project, rows[i].from);
        expect_bytes(rows[i].from, span_of(got ? got : NONE), span_of(rows[i].to));
    }
}

TEST(a_path_inside_is_found_on_the_host) {
    static const struct row rows[] = {
        {"/workspace", "/home/u/p"},
        {"//workspace/./a//b/", "/home/u/p/a/b"},
        {"/workspace/a/../b", "/home/u/p/b"},
        {"/../../workspace/a", "/home/u/p/a"},
        {"/workspace/../.ssh/id", NONE},
        {"/workspace/../data/x", "/srv/data/x"},
        {"/workspace/lib/../a", "/home/u/p/a"},
        {"/workspace/lib/x", "/srv/lib/x"},
        {"/workspace/build/x", NONE},
        {"/workspace/own/x", NONE},
        {"/workspaces/a", NONE},
        {"/home/u/p/a", "/home/u/p/a"},
        {"/home/u/p/build/x", NONE},
        {"/home/u/p/../q", NONE},
        {"/etc/passwd", NONE},
        {"/", NONE},
        {"workspace/a", NONE},
        {"", NONE},
    };
    expect_rows("rw", pathmap_to_host, rows, COUNT(rows));
    expect_rows("copy", pathmap_to_host, rows, COUNT(rows));
}

TEST(a_path_on_the_host_is_found_inside) {
    static const struct row rows[] = {
        {"/home/u/p/", "/workspace"}, {"/home/u/p/a/../b", "/workspace/b"},
        {"/srv/data/x", "/data/x"},   {"/srv/lib/x", "/workspace/lib/x"},
        {"/home/u/p/lib/x", NONE},    {"/home/u/p/build/x", NONE},
        {"/home/u/p/own", NONE},      {"/home/u/p2", NONE},
        {"/home/u/p/..", NONE},       {"a", NONE},
    };
    expect_rows("rw", pathmap_to_inside, rows, COUNT(rows));
    expect_rows("copy", pathmap_to_inside, rows, COUNT(rows));
}

TEST(what_is_hidden_or_not_mounted_has_no_other_side) {
    static const struct row rows[] = {{"/workspace/k/a.pem", NONE}, {"/home/u/p/k/a.pem", NONE}};

    expect_rows("copy", pathmap_to_host, rows, COUNT(rows));
    expect_rows("copy", pathmap_to_inside, rows, COUNT(rows));
    expect_rows("none", pathmap_to_host, rows, COUNT(rows));
    expect_rows("none", pathmap_to_inside, rows, COUNT(rows));
}

TEST(a_path_past_the_limit_is_none) {
    SCOPED(mem) char *path = xasprintf("/%0*d", PATH_MAX, 0);

    assert_null(pathmap_normal(path));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_inside_is_found_on_the_host),
        cmocka_unit_test(a_path_on_the_host_is_found_inside),
        cmocka_unit_test(what_is_hidden_or_not_mounted_has_no_other_side),
        cmocka_unit_test(a_path_past_the_limit_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
