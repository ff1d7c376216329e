#include "core/mem.h"
#include "git/config.h"
#include "git/path.h"
#include "git/vet.h"
#include "unit.h"

/* As `git config --list` prints them, with "|" between. */
static void list_entries(const struct git_config *config, struct buf *out) {
    for (size_t i = 0; i < config->count; i++) {
        const struct git_entry *entry = &config->items[i];
        buf_printf(out, "%s%s%s%s", i ? "|" : "", entry->key, entry->value ? "=" : "",
                   entry->value ? entry->value : "");
    }
}

static void expect_entries(const char *row, struct span text, bool valid, const char *want) {
    SCOPED(git_config) struct git_config config = {0};
    SCOPED(buf) struct buf got = BUF_INIT(KIB);

    expect_number(row, git_config_parse(text, &config), valid);
    list_entries(&config, &got);
    expect_text(row, &got, want);
}

static const struct {
    const char *name;
    struct span text;
    const char *entries;
    bool faulty;
} configs[] = {
    {"empty", BYTES(""), "", false},
    {"case", BYTES("[Core \"Sub\"]\nName=Value"), "core.Sub.name=Value", false},
    {"old subsection", BYTES("[A.B]\nc=d"), "a.b.c=d", false},
    {"odd subsection", BYTES("[a \"b.\\\"\\\\]\"]c=d"), "a.b.\"\\].c=d", false},
    {"only a subsection", BYTES("[.a]b\n[ \"c\"]d\n[]e"), ".a.b|.c.d", true},
    {"one line", BYTES("[a][b] c = d"), "b.c=d", false},
    {"BOM and CRLF", BYTES("\xef\xbb\xbf[a]\r\nb = c\r\nd\r\n"), "a.b=c|a.d", false},
    {"lone CR", BYTES("[a]\n#x\rb=c\nd=e\rf"), "a.d=e\rf", false},
    {"blanks", BYTES("[a]\nb =  c  d \t\ne = \" f \" \ng ="), "a.b=c  d|a.e= f |a.g=", false},
    {"remarks", BYTES(";x\n[a] #y\nb = c ;z\nd = \"#;\""), "a.b=c|a.d=#;", false},
    {"escapes", BYTES("[a]b=\\n\\t\\\"\\\\"), "a.b=\n\t\"\\", false},
    {"continued", BYTES("[a]b=c \\\r\n[d]\\\ne"), "a.b=c [d]e", false},
    {"a remark is not continued", BYTES("[a]b=c #\\\nd=e"), "a.b=c|a.d=e", false},
    {"no section", BYTES("a=b"), "", true},
    {"open section", BYTES("[a"), "", true},
    {"open subsection", BYTES("[a \"b\nc=d"), "", true},
    {"open quote", BYTES("[a]b=c\nd=\"e\nf=g"), "a.b=c", true},
    {"unknown escape", BYTES("[a]b=\\x"), "", true},
    {"bad name", BYTES("[a]b_c=d"), "", true},
    {"NUL", BYTES("[a]b=c\0\nd=e"), "a.b=c", true},
};

TEST(config_is_read_as_git_reads_it) {
    for (size_t i = 0; i < COUNT(configs); i++) {
        expect_entries(configs[i].name, configs[i].text, !configs[i].faulty, configs[i].entries);
    }
}

TEST(what_is_written_reads_back_the_same) {
    for (size_t i = 0; i < COUNT(configs); i++) {
        SCOPED(git_config) struct git_config config = {0};
        SCOPED(buf) struct buf written = BUF_INIT(KIB);
        git_config_parse(configs[i].text, &config);
        git_config_write(&config, &written);
        expect_entries(configs[i].name, buf_span(&written), true, configs[i].entries);
    }
}

TEST(only_harmless_and_trusted_entries_stay) {
    static const struct {
        const char *name, *trusted, *text;
        const char *clean; /* NULL if all may stay */
    } rows[] = {
        {"as git init writes it", "", "[core]\nbare=false\nfilemode", NULL},
        {"a program", "", "[core]bare=false\nFSMonitor=x", "core.bare=false"},
        {"an unknown key", "", "[new]thing=x", ""},
        {"an include", "", "[include]path=x", ""},
        {"a harmless name elsewhere", "", "[filter \"core.bare\"]clean=x", ""},
        {"trusted", "[alias]a=!x", "[alias]a=!x\n[user]name=y", NULL},
        {"trusted, and changed", "[alias]a=!x", "[alias]a=!y", "alias.a=!x"},
        {"a new remote", "", "[remote \"a\"]url=https://example.com/", NULL},
        {"a remote that is a program", "", "[remote \"a\"]url=ext::x", ""},
        {"a remote that is an option", "", "[remote \"a\"]url=-x", ""},
        {"a remote led away", "[remote \"a\"]url=b", "[remote \"a\"]url=c", "remote.a.url=b"},
        {"a submodule's tree", "", "[core]worktree=../../../m", NULL},
        {"a tree outside", "", "[core]worktree=../../../..", ""},
        {"a tree in .git", "", "[core]worktree=../..", ""},
        {"a fault", "[a]b=c", "[user]name=x\n[", "a.b=c"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(git_vetting)
        struct git_vetting vetting = {"/p/.git/modules/m", "/p", span_of(rows[i].trusted),
                                      BUF_INIT(KIB), BUF_INIT(KIB)};
        expect_number(rows[i].name, git_vet_config(span_of(rows[i].text), &vetting),
                      !rows[i].clean);
        if (rows[i].clean) {
            expect_entries(rows[i].name, buf_span(&vetting.clean), true, rows[i].clean);
        }
    }
}

TEST(paths_are_joined_by_their_spelling) {
    static const char *const rows[][3] = {
        {"/a/b", "../c/./d/", "/a/c/d"}, {"/a", "/b//c", "/b/c"}, {"/a", "../../..", "/"},
        {"/a", "../../b", "/b"},         {"/", "", "/"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(mem) char *joined = git_path_join(rows[i][0], rows[i][1]);
        assert_string_equal(joined, rows[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(config_is_read_as_git_reads_it),
        cmocka_unit_test(what_is_written_reads_back_the_same),
        cmocka_unit_test(only_harmless_and_trusted_entries_stay),
        cmocka_unit_test(paths_are_joined_by_their_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
