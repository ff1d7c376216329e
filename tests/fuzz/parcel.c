/*
 * parcel.c - a stream of files, decoded, and unpacked in a folder of this process's own.
 */
#include "fuzz.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/mem.h"
#include "core/removal.h"
#include "parcel/unpack.h"

#define UNPACKED_ITEMS_MAX 32

static void check_item(const struct parcel_item *item) {
    SCOPED(mem) char *fenced = xasprintf("/%s/", item->path);

    CHECK(item->mode <= 0777 && item->kind > 0 && item->kind < PARCEL_KIND_LIMIT);
    CHECK(!strstr(fenced, "/../") && !strstr(fenced, "/./"));
    CHECK(!*item->path || !strstr(fenced, "//"));
}

static int collect(void *story, struct span bytes, struct err *e __attribute__((unused))) {
    buf_add(story, bytes);
    return 0;
}

/* Writes the items again. */
static void play_items(struct pieces *pieces, struct buf *story) {
    SCOPED(parcel_encoder) struct parcel_encoder encoder = PARCEL_ENCODER_INIT(collect, story);
    SCOPED(parcel_decoder)
    struct parcel_decoder decoder = PARCEL_DECODER_INIT(parcel_encoder_sink(&encoder));
    struct err e;
    int r = 0;

    for (struct span piece; r == 0 && pieces_next(pieces, &piece);) {
        r = parcel_decoder_feed(&decoder, piece, &e);
    }
    r = r < 0 ? r : parcel_decoder_finish(&decoder, &e);
    CHECK((r == 0 || r == -EPROTO) && parcel_encoder_flush(&encoder, &e) == 0);
}

struct yard {
    struct unpacker *unpacker;
    char *beside, *beside_file;
    size_t count;
};

/* Every link leads to what lies beside the top: a fault shows there, and reaches nothing else. */
static int unpack_item(void *context, const struct parcel_item *given, struct err *e) {
    struct yard *yard = context;
    struct parcel_sink sink = unpacker_sink(yard->unpacker);
    struct parcel_item item = *given;

    check_item(&item);
    if (yard->count++ == UNPACKED_ITEMS_MAX) {
        return err_set(e, -E2BIG, "enough");
    }
    if (item.kind == PARCEL_LINK) {
        item.bytes = span_of(item.bytes.len % 2 ? yard->beside : yard->beside_file);
    }
    return sink.take(sink.context, &item, e);
}

static void check_unpacking(struct span input) {
    const char *temporary = getenv("TMPDIR");
    SCOPED(mem) char *root = xasprintf("%s/hutch-fuzz.XXXXXX", temporary ? temporary : "/tmp");
    CHECK(mkdtemp(root));
    SCOPED(mem) char *beside = xasprintf("%s/beside", root);
    SCOPED(mem) char *beside_file = xasprintf("%s/file", beside);
    struct yard yard = {NULL, beside, beside_file};
    SCOPED(parcel_decoder)
    struct parcel_decoder decoder = PARCEL_DECODER_INIT(((struct parcel_sink){unpack_item, &yard}));
    unsigned flags = UNPACK_REMOVES | (input.len % 2 ? UNPACK_MAKES_PARENTS : 0);
    struct stat before, after;
    struct err e;

    CHECK(mkdir(beside, 0700) == 0 && stat(beside, &before) == 0);
    CHECK(unpacker_new(root, "top", flags, &yard.unpacker, &e) == 0);
    parcel_decoder_feed(&decoder, input, &e);
    unpacker_drop(&yard.unpacker);

    CHECK(stat(beside, &after) == 0 && after.st_mode == before.st_mode);
    CHECK(after.st_mtime == before.st_mtime && rmdir(beside) == 0);
    SCOPED(fd) int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CHECK(remove_tree(fd, "top", NULL, &e) == 0 && rmdir(root) == 0);
}

void fuzz_parcel(struct span input) {
    SCOPED(buf) struct buf once = ROOMY_BUF;
    SCOPED(buf) struct buf twice = ROOMY_BUF;

    check_any_split(input, play_items);
    play_whole(input, play_items, &once);
    play_whole(buf_span(&once), play_items, &twice);
    CHECK_SAME(buf_span(&once), buf_span(&twice));
    if (once.len > 0) {
        check_unpacking(input);
    }
}
