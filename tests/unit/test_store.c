#include <ftw.h>
#include <pthread.h>

#include "core/mem.h"
#include "session/redaction.h"
#include "store/catalog.h"
#include "store/chronicle.h"
#include "store/hold.h"
#include "store/scribe.h"
#include "unit.h"

#define THREADS 100
#define MESSAGES_EACH 5

static int make_home(void **home) {
    *home = mkdtemp(xstrdup("/tmp/hutch-store-?#%20-XXXXXX"));
    return *home ? setenv("HUTCH_HOME", *home, 1) : -1;
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *at) {
    (void)st, (void)type, (void)at;
    return remove(path);
}

static int remove_home(void **home) {
    SCOPED(mem) char *path = *home;
    return nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static struct scribe scribe_of(struct store *store, const char *id, const char *model) {
    return (struct scribe){store,          id,           xstrdup("title"), xstrdup("/project"),
                           xstrdup(model), xstrdup("r"), xstrdup("i"),     xstrdup("system"),
                           json_array()};
}

static struct store *open_store(void) {
    struct store *store = NULL;
    struct err e;

    assert_int_equal(store_open(STORE_CREATE, NULL, NULL, &store, &e), 0);
    return store;
}

static int add(struct scribe *scribe, const char *body, struct err *e) {
    SCOPED(json) json_t *parsed = json_loads(body, 0, NULL);
    return scribe_add(scribe, parsed, NULL, e);
}

#define SAID(text) "{\"role\":\"assistant\",\"text\":\"" text "\",\"echo\":{}}"

static void note(void *out, struct message *message) {
    buf_printf(out, "%s%s ", message->text, message->echo ? "+echo" : "");
    message_drop(message);
}

static void expect_replay(struct store *store, const char *model, const char *want) {
    SCOPED(buf) struct buf got = BUF_INIT(KIB);
    struct err e;

    assert_int_equal(chronicle_replay(store, "one", model, note, &got, &e), 0);
    expect_text(model, &got, want);
}

TEST(a_replay_starts_at_the_last_compaction_and_echoes_only_to_their_model) {
    SCOPED(store) struct store *store = open_store();
    SCOPED(scribe) struct scribe first = scribe_of(store, "one", "old");
    SCOPED(scribe) struct scribe second = scribe_of(store, "one", "new");
    SCOPED(scribe) struct scribe other = scribe_of(store, "two", "old");
    struct err e;

    add(&first, SAID("a"), &e);
    add(&first, "[" SAID("b") "]", &e);
    add(&first, "[" SAID("c") "," SAID("d") "]", &e);
    add(&second, SAID("e"), &e);
    for (int i = 0; i < 5; i++) {
        add(&other, "[" SAID("x") "]", &e);
    }
    expect_replay(store, "old", "c+echo d+echo e ");
    expect_replay(store, "new", "c d e+echo ");
}

TEST(a_passing_fault_leaves_no_gap) {
    SCOPED(store) struct store *store = open_store();
    SCOPED(scribe) struct scribe scribe = scribe_of(store, "one", "model");
    struct err e;

    database_script(&store->db, "PRAGMA query_only = ON", &e);
    assert_int_equal(add(&scribe, SAID("a"), &e), STORE_FAILED);
    database_script(&store->db, "PRAGMA query_only = OFF", &e);
    assert_int_equal(add(&scribe, SAID("b"), &e), 0);
    expect_replay(store, "other", "a b ");
}

TEST(a_hold_counts_within_one_process_and_ends_with_its_store) {
    SCOPED(store) struct store *first = open_store();
    SCOPED(store) struct store *second = open_store();
    struct err e;

    assert_int_equal(hold_take(first, "k3f9x2", &e), 0);
    assert_int_equal(hold_take(second, "k3f9x2", &e), -EBUSY);
    assert_int_equal(hold_take(second, "k3f9x3", &e), 0);
    store_drop(&first);
    assert_int_equal(hold_take(second, "k3f9x2", &e), 0);
}

struct writer {
    pthread_t thread;
    pthread_barrier_t *start;
    struct err e;
    int result;
};

static void *converse(void *context) {
    struct writer *writer = context;
    SCOPED(store) struct store *store = NULL;
    char id[7] = "";

    pthread_barrier_wait(writer->start);
    int r = store_open(STORE_CREATE, NULL, NULL, &store, &writer->e);
    r = r < 0 ? r : catalog_reserve(store, id, sizeof id, &writer->e);
    SCOPED(scribe) struct scribe scribe = scribe_of(store, id, "model");
    for (int i = 0; i < MESSAGES_EACH && r == 0; i++) {
        r = add(&scribe, SAID("a"), &writer->e);
    }
    writer->result = r;
    return NULL;
}

TEST(a_hundred_threads_make_and_share_one_store) {
    SCOPED(mem) struct writer *writers = xcalloc(THREADS, sizeof *writers);
    SCOPED(json) json_t *summaries = json_array();
    pthread_barrier_t start;
    struct err e;

    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        writers[i].start = &start;
        assert_int_equal(pthread_create(&writers[i].thread, NULL, converse, &writers[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(writers[i].thread, NULL);
    }
    SCOPED(store) struct store *store = open_store();
    catalog_list(store, NULL, summaries, &e);
    for (size_t i = 0; i < THREADS; i++) {
        expect_number(writers[i].e.msg, writers[i].result, 0);
        assert_int_equal(json_get_count(json_array_get(summaries, i), "messages"), MESSAGES_EACH);
    }
}

TEST(redaction_leaves_a_message_that_servers_take) {
    static const struct {
        const char *secret, *message, *want;
    } rows[] = {
        {"S=user", "{'role':'user','text':'a user'}", "{'role':'user','text':'a ****'}"},
        {"S=abcd", "{'calls':[{'id':'abcd','arguments':{'abcd':[{'id':'abcd'},1]}}]}",
         "{'calls':[{'id':'abcd','arguments':{'****':[{'id':'****'},1]}}]}"},
        {"S=abcd", "{'reasoning':'abcd','echo':['abcd']}", "{'reasoning':'****'}"},
        {"S=abcd", "{'echo':['signed'],'images':['abcd']}",
         "{'echo':['signed'],'images':['abcd']}"},
        {"S=abc", "{'text':'abc'}", "{'text':'abc'}"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(settings) struct settings settings = SETTINGS_INIT;
        SCOPED(buf) struct buf text = BUF_INIT(KIB);
        for (const char *c = rows[i].message; *c; c++) {
            buf_add_char(&text, (char)(*c == '\'' ? '"' : *c));
        }
        SCOPED(json) json_t *message = json_loads(text.ptr, 0, NULL);
        strv_add(&settings.secret_values, rows[i].secret);
        struct matcher *hidden = redaction_new(&settings);
        redaction_apply(hidden, message);
        matcher_free(hidden);
        buf_clear(&text);
        json_write(&text, message);
        for (char *quote; (quote = strchr(text.ptr, '"'));) {
            *quote = '\'';
        }
        expect_text(rows[i].message, &text, rows[i].want);
    }
}

#define IN_NEW_HOME(test) cmocka_unit_test_setup_teardown(test, make_home, remove_home)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_HOME(a_replay_starts_at_the_last_compaction_and_echoes_only_to_their_model),
        IN_NEW_HOME(a_passing_fault_leaves_no_gap),
        IN_NEW_HOME(a_hold_counts_within_one_process_and_ends_with_its_store),
        IN_NEW_HOME(a_hundred_threads_make_and_share_one_store),
        cmocka_unit_test(redaction_leaves_a_message_that_servers_take),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
