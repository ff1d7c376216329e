#include "unit.h"

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "fs/walk.h"
#include "parcel/pack.h"
#include "parcel/unpack.h"

/* clang-format off */
#define FILE_OF(path, text) {PARCEL_FILE, path, 0644, 1, BYTES(text)}
#define START_OF(path, text) {PARCEL_FILE, path, 0644, 1, BYTES(text), true}
#define LINK_OF(path, target) {PARCEL_LINK, path, 0, 1, BYTES(target)}
#define FOLDER_OF(path) {PARCEL_FOLDER, path, 0755, 1}
/* clang-format on */

static int enter_new_folder(void **state) {
    *state = xasprintf("%s/hutch-parcel-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_folder(void **state) {
    SCOPED(mem) char *folder = *state;
    return chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, folder, NULL, &(struct err){0});
}

static int gather(void *stream, struct span bytes, struct err *e) {
    (void)e;
    assert_true(buf_add(stream, bytes));
    return 0;
}

static void encode(const struct parcel_item *items, struct buf *stream) {
    SCOPED(parcel_encoder) struct parcel_encoder encoder = PARCEL_ENCODER_INIT(gather, stream);
    struct parcel_sink sink = parcel_encoder_sink(&encoder);
    struct err e;

    for (; items->path; items++) {
        assert_int_equal(sink.take(sink.context, items, &e), 0);
    }
    assert_int_equal(parcel_encoder_flush(&encoder, &e), 0);
}

static int unpack(struct span stream, size_t step, const char *path, const char *name,
                  unsigned flags) {
    SCOPED(unpacker) struct unpacker *unpacker = NULL;
    struct err e;

    if (unpacker_new(path, name, flags, &unpacker, &e) < 0) {
        return e.code;
    }
    SCOPED(parcel_decoder)
    struct parcel_decoder decoder = PARCEL_DECODER_INIT(unpacker_sink(unpacker));
    while (stream.len > 0) {
        if (parcel_decoder_feed(&decoder, span_shift(&stream, step), &e) < 0) {
            return e.code;
        }
    }
    return parcel_decoder_finish(&decoder, &e);
}

static int unpack_items(const struct parcel_item *items, const char *path, const char *name,
                        unsigned flags) {
    SCOPED(buf) struct buf stream = BUF_INIT(MIB);

    encode(items, &stream);
    return unpack(buf_span(&stream), SIZE_MAX, path, name, flags);
}

static void pack_into(const char *path, struct buf *stream) {
    SCOPED(parcel_encoder) struct parcel_encoder encoder = PARCEL_ENCODER_INIT(gather, stream);
    struct err e;

    assert_int_equal(pack(&(struct packer){parcel_encoder_sink(&encoder)}, AT_FDCWD, path, "", &e),
                     0);
    assert_int_equal(parcel_encoder_flush(&encoder, &e), 0);
}

static int note(const struct walk_entry *entry, void *seen) {
    buf_printf(seen, " %s%s", entry->path,
               entry->type == DT_DIR   ? "/"
               : entry->type == DT_LNK ? "@"
                                       : "=");
    if (entry->type == DT_REG) {
        file_read(entry->dir_fd, entry->name, seen, &(struct err){0});
    }
    return 0;
}

static void expect_tree(const char *row, const char *top, const char *want) {
    SCOPED(buf) struct buf seen = BUF_INIT(MIB);

    assert_int_equal(walk(top, 0, note, &seen, &(struct err){0}), 0);
    expect_bytes(row, span_after(buf_span(&seen), 1), span_of(want));
}

TEST(what_is_unpacked_packs_to_the_same_bytes) {
    static char piece[PARCEL_PIECE_MAX] = "first";
    const struct parcel_item items[] = {
        {PARCEL_FOLDER, "", 0750, 5000000001},
        {PARCEL_FOLDER, "a", 0500, 7},
        {PARCEL_FILE, "a/empty", 0400, -1500000000},
        {PARCEL_FILE, "a/large", 0777, 8, {piece, sizeof piece}, true},
        {PARCEL_PIECE, "", .bytes = BYTES("\0last")},
        {PARCEL_LINK, "a.\xff\n", 0777, 9, BYTES("/nowhere")},
        {0},
    };
    SCOPED(buf) struct buf stream = BUF_INIT(MIB);

    encode(items, &stream);
    for (size_t step = 1; step < MIB; step *= 700) {
        SCOPED(buf) struct buf again = BUF_INIT(MIB);
        assert_int_equal(unpack(buf_span(&stream), step, ".", "top", 0), 0);
        pack_into("top", &again);
        assert_true(span_equal(buf_span(&again), buf_span(&stream)));
    }
}

TEST(a_special_file_is_named_and_never_opened) {
    SCOPED(buf) struct buf want = BUF_INIT(KIB);
    SCOPED(buf) struct buf got = BUF_INIT(KIB);

    assert_int_equal(mkfifo("fifo", 0600), 0);
    encode((struct parcel_item[]){{PARCEL_OMITTED, "", .why = ENODEV}, {0}}, &want);
    pack_into("fifo", &got);
    assert_true(span_equal(buf_span(&got), buf_span(&want)));
}

TEST(hostile_items_change_nothing_outside) {
    static const struct {
        const char *name;
        struct parcel_item items[3];
        int want;
        const char *added;
    } rows[] = {
        {"up", {FILE_OF("../secret", "x")}, -EPROTO, ""},
        {"up, later", {FILE_OF("a/../../secret", "x")}, -EPROTO, ""},
        {"absolute", {FILE_OF("/secret", "x")}, -EPROTO, ""},
        {"folders that nobody counts", {FILE_OF("a/b/c", "x")}, -ENOENT, ""},
        {"set-id", {{PARCEL_FILE, "a", 04755}}, -EPROTO, ""},
        {"unknown kind", {{PARCEL_KIND_LIMIT, "a"}}, -EPROTO, ""},
        {"removal", {{PARCEL_GONE, "kept"}}, -EPROTO, ""},
        {"stray piece", {{PARCEL_PIECE, "", .bytes = BYTES("x")}}, -EPROTO, ""},
        {"endless pieces", {START_OF("a", ""), {PARCEL_PIECE, ""}}, -EPROTO, ""},
        {"cut short", {START_OF("a", "x")}, -EPROTO, ""},
        {"cut short, over a file", {START_OF("kept", "x"), FOLDER_OF("b")}, -EPROTO, ""},
        {"NUL in a link", {LINK_OF("a", "b\0c")}, -EPROTO, ""},
        {"the top as a link", {LINK_OF("", "..")}, -EBUSY, ""},
        {"through a link", {LINK_OF("a", ".."), FILE_OF("a/secret", "x")}, -ENOTDIR, "a@ "},
        {"a folder at a link", {LINK_OF("a", ".."), FOLDER_OF("a")}, -ENOTDIR, "a@ "},
        {"a link at a folder", {FOLDER_OF("a"), LINK_OF("a", "..")}, -EISDIR, "a/ "},
        {"a file at a link", {LINK_OF("a", "../secret"), FILE_OF("a", "x")}, 0, "a=x "},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(mem) char *want = xasprintf("%skept=old", rows[i].added);
        struct parcel_item before[] = {FILE_OF("in/kept", "old"), FILE_OF("secret", "s"), {0}};
        assert_int_equal(unpack_items(before, ".", "", UNPACK_MAKES_PARENTS), 0);
        expect_number(rows[i].name, unpack_items(rows[i].items, "in", "", 0), rows[i].want);
        expect_tree(rows[i].name, "in", want);
        assert_int_equal(remove_tree(AT_FDCWD, "in", NULL, &(struct err){0}), 0);
        expect_tree(rows[i].name, ".", "secret=s");
    }
}

TEST(an_item_over_the_limit_is_refused_at_its_length) {
    assert_int_equal(unpack((struct span)BYTES("\0\x10\0\0"), 4, ".", "", 0), -EPROTO);
}

TEST(folders_are_made_only_as_deep_as_a_walk_goes) {
    SCOPED(buf) struct buf path = BUF_INIT(PARCEL_PATH_MAX);

    for (size_t depth = 0; depth < WALK_DEPTH_MAX; depth++) {
        buf_add_text(&path, "a/");
    }
    buf_add_text(&path, "b");
    struct parcel_item file[] = {FILE_OF(path.ptr, "x"), {0}};
    assert_int_equal(unpack_items(file, ".", "", UNPACK_MAKES_PARENTS), 0);
    buf_add_text(&path, "c/d");
    file->path = path.ptr;
    assert_int_equal(unpack_items(file, ".", "", UNPACK_MAKES_PARENTS), -ENAMETOOLONG);
}

TEST(the_top_goes_where_cp_puts_it) {
    struct parcel_item file[] = {FILE_OF("", "x"), {0}};

    assert_int_equal(unpack_items(file, "a/b", "name", 0), -ENOENT);
    assert_int_equal(unpack_items(file, "a/", "name", 0), -ENOENT);
    assert_int_equal(unpack_items(file, "a/b", "name", UNPACK_MAKES_PARENTS), 0);
    assert_int_equal(unpack_items(file, "a", "name", 0), 0);
    assert_int_equal(unpack_items(file, "c/", "name", UNPACK_MAKES_PARENTS), 0);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(unpack_items(file, "fifo", "name", 0), -EINVAL);
    expect_tree("all", ".", "a/ a/b=x a/name=x c/ c/name=x fifo=");
}

TEST(a_removal_spares_a_folder_that_holds_more) {
    struct parcel_item items[] = {
        FILE_OF("a/1", ""),   FILE_OF("b/1", ""),   FILE_OF("b/2", ""),
        {PARCEL_GONE, "a/1"}, {PARCEL_GONE, "a"},   {PARCEL_GONE, "b/1"},
        {PARCEL_GONE, "b"},   {PARCEL_GONE, "c/1"}, {0},
    };

    assert_int_equal(unpack_items(items, ".", "", UNPACK_MAKES_PARENTS | UNPACK_REMOVES), 0);
    expect_tree("all", ".", "b/ b/2=");
}

TEST(a_stream_removes_nothing_unless_it_has_leave_to) {
    struct parcel_item items[] = {FILE_OF("a/1", "x"), {PARCEL_GONE, "a/1"}, {0}};

    assert_int_equal(unpack_items(items, ".", "", UNPACK_MAKES_PARENTS), -EPROTO);
    expect_tree("all", ".", "a/ a/1=x");
}

int main(void) {
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(what_is_unpacked_packs_to_the_same_bytes),
        IN_FOLDER(a_special_file_is_named_and_never_opened),
        IN_FOLDER(hostile_items_change_nothing_outside),
        IN_FOLDER(an_item_over_the_limit_is_refused_at_its_length),
        IN_FOLDER(folders_are_made_only_as_deep_as_a_walk_goes),
        IN_FOLDER(the_top_goes_where_cp_puts_it),
        IN_FOLDER(a_removal_spares_a_folder_that_holds_more),
        IN_FOLDER(a_stream_removes_nothing_unless_it_has_leave_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
