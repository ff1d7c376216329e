#include "unit.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "front/tui/recall.h"

static const struct settings stored = {.store = "on"};

static int make_home(void **home) {
    *home = mkdtemp(xstrdup("/tmp/hutch-recall-XXXXXX"));
    return *home ? setenv("HUTCH_HOME", *home, 1) : -1;
}

static int remove_home(void **home) {
    SCOPED(mem) char *path = *home;
    return remove_tree(AT_FDCWD, path, NULL, &(struct err){0});
}

static void expect_prompts(const char *project, const char *want) {
    SCOPED(recall) struct recall recall = recall_open(&stored, project);
    SCOPED(buf) struct buf all = BUF_INIT(KIB);

    for (size_t i = 0; i < recall.prompts.count; i++) {
        buf_printf(&all, "%s,", recall.prompts.items[i]);
    }
    expect_text(project, &all, want);
}

static void write_to(const struct recall *recall, int flags, const char *text) {
    assert_int_equal(file_write(AT_FDCWD, recall->path, flags, span_of(text), &(struct err){0}), 0);
}

static void expect_file(const struct recall *recall, const char *want) {
    SCOPED(buf) struct buf content = BUF_INIT(KIB);

    assert_int_equal(file_read(AT_FDCWD, recall->path, &content, &(struct err){0}), 0);
    expect_text("file", &content, want);
}

TEST(prompts_come_back_in_their_project_only) {
    SCOPED(recall) struct recall recall = recall_open(&stored, "/a");
    struct stat st;

    recall_add(&recall, "one\ntwo");
    recall_add(&recall, "one\ntwo");
    recall_add(&recall, " ");
    write_to(&recall, O_APPEND, "{\"text\":\"cut short by a ki");
    recall_add(&recall, "three");
    expect_prompts("/a", "one\ntwo,three,");
    expect_prompts("/b", "");
    assert_int_equal(stat(recall.path, &st), 0);
    assert_int_equal(st.st_mode & 0777, 0600);
}

static void expect_no_sesame(const struct settings *settings) {
    SCOPED(recall) struct recall recall = recall_open(settings, "/a");

    recall_add(&recall, "open sesame");
    assert_string_equal(recall.prompts.items[recall.prompts.count - 1], "open sesame");
    expect_prompts("/a", "open ******,");
}

TEST(secrets_and_unstored_prompts_stay_off_the_disk) {
    expect_no_sesame(
        &(struct settings){.store = "on", .secret_values = {(char *[]){"TOKEN=sesame", NULL}, 1}});
    expect_no_sesame(&(struct settings){.store = "on", .no_store = true});
    expect_no_sesame(&(struct settings){.store = "off"});
}

TEST(a_later_version_is_left_alone) {
    static const char later[] = "{\"version\":2}\n{\"conversation\":\"abc\",\"text\":\"x\"}\n";
    SCOPED(recall) struct recall recall = recall_open(&stored, "/a");

    recall_add(&recall, "one");
    write_to(&recall, O_TRUNC, later);
    recall_add(&recall, "two");
    assert_int_equal(recall_forget("abc", &(struct err){0}), 0);
    expect_prompts("/a", "");
    expect_file(&recall, later);
}

TEST(a_removed_conversation_takes_its_prompts_along) {
    SCOPED(recall) struct recall recall = recall_open(&stored, "/a");

    assert_int_equal(recall_forget("abc", &(struct err){0}), 0);
    memcpy(recall.conversation, "abc", 4);
    recall_add(&recall, "private");
    memcpy(recall.conversation, "xyz", 4);
    recall_add(&recall, "abc");
    assert_int_equal(recall_forget("abc", &(struct err){0}), 0);
    expect_file(
        &recall,
        "{\"version\":1,\"project\":\"/a\"}\n{\"conversation\":\"xyz\",\"text\":\"abc\"}\n");
}

/* 60 prompts of 20 kB pass the limit once. What is left of each writer's has no gap. */
TEST(two_writers_share_a_bounded_file) {
    SCOPED(recall) struct recall recall = recall_open(&stored, "/a");
    pid_t child = fork();
    int next[2] = {-1, -1};
    struct stat st;

    for (int i = 0; i < 30; i++) {
        SCOPED(mem) char *prompt = xasprintf("%c%c%20000s", '0' + (child == 0), '0' + i, "");
        recall_add(&recall, prompt);
    }
    if (child == 0) {
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    SCOPED(recall) struct recall again = recall_open(&stored, "/a");
    assert_in_range(again.prompts.count, 26, 40);
    for (size_t i = 0; i < again.prompts.count; i++) {
        const char *prompt = again.prompts.items[i];
        int *wanted = &next[prompt[0] - '0'];
        assert_true(*wanted < 0 || *wanted == prompt[1] - '0');
        *wanted = prompt[1] - '0' + 1;
    }
    assert_int_equal(stat(recall.path, &st), 0);
    assert_in_range(st.st_size, 1, MIB);
}

#define AT_HOME(test) cmocka_unit_test_setup_teardown(test, make_home, remove_home)

int main(void) {
    const struct CMUnitTest tests[] = {
        AT_HOME(prompts_come_back_in_their_project_only),
        AT_HOME(secrets_and_unstored_prompts_stay_off_the_disk),
        AT_HOME(a_later_version_is_left_alone),
        AT_HOME(a_removed_conversation_takes_its_prompts_along),
        AT_HOME(two_writers_share_a_bounded_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
