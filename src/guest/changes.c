/*
 * What has changed in the project's copy: a scan, held against the inventory of an earlier one.
 */
#include "core/file.h"
#include "guest/operations.h"
#include "guest/shutters.h"

#define BACKDATED_NS 2000000000

struct review {
    const char *root;
    struct scan_request request;
    struct inventory known, before, after; /* by the host; from the last scan; from this one */
    struct inventory opened;               /* so that it can be read */
    size_t next;                           /* the first of `before` that has not been passed */
    struct scan_reader reader;
    size_t told[WALK_DEPTH_MAX + 1]; /* 1 + the index of the last entry sent, at each depth */
    struct buf path, content;
    struct parcel_encoder encoder;
};

static void review_drop(struct review *review) {
    strv_drop(&review->request.globs);
    strv_drop(&review->request.paths);
    strv_drop(&review->request.above);
    shutters_close(review->root, &review->opened);
    inventory_drop(&review->opened);
    inventory_drop(&review->known);
    inventory_drop(&review->before);
    inventory_drop(&review->after);
    scan_reader_drop(&review->reader);
    scan_drop(&review->reader.scan);
    buf_drop(&review->path);
    buf_drop(&review->content);
    parcel_encoder_drop(&review->encoder);
}

static int learn(void *known, const struct parcel_item *item, struct err *e) {
    (void)e;
    inventory_add(
        known, (struct stock){item->path, item->kind == PARCEL_OMITTED ? SCAN_LARGE : SCAN_FILE});
    return 0;
}

static enum scan_past recall(void *context, const char *path) {
    const struct review *review = context;
    const struct stock *stock = inventory_find(&review->known, path);

    stock = stock ? stock : inventory_find(&review->before, path);
    return !stock                       ? SCAN_PAST_NOTHING
           : stock->kind <= SCAN_FOLDER ? SCAN_PAST_STORED
           : stock->kind == SCAN_LARGE  ? SCAN_PAST_LARGE
                                        : SCAN_PAST_NOTHING;
}

static int give(struct review *review, struct parcel_item item, struct err *e) {
    return parcel_give(parcel_encoder_sink(&review->encoder), item, e);
}

static const struct stock *upcoming(const struct review *review) {
    return review->next < review->before.count ? &review->before.items[review->next] : NULL;
}

/* A folder takes what it holds along. */
static int tell_gone(struct review *review, struct err *e) {
    const char *path = upcoming(review)->path;

    do {
        review->next++;
    } while (upcoming(review) && path_within(upcoming(review)->path, path));
    return give(review, (struct parcel_item){PARCEL_GONE, path}, e);
}

/* After the folders on the way to it, which the host may never have heard of. */
static int tell(struct review *review, size_t index, struct err *e) {
    static const uint32_t kinds[] = {
        [SCAN_FILE] = PARCEL_FILE, [SCAN_LINK] = PARCEL_LINK, [SCAN_FOLDER] = PARCEL_FOLDER};
    const struct scan_entry *entry = &review->reader.scan->entries[index];

    if (review->told[entry->depth] == 1 + index) {
        return 0;
    }
    review->told[entry->depth] = 1 + index;
    if (entry->parent != SCAN_TOP && tell(review, entry->parent, e) < 0) {
        return e->code;
    }
    struct parcel_item item = {
        .kind = entry->kind < COUNT(kinds) ? kinds[entry->kind] : PARCEL_OMITTED,
        .path = scan_path(review->reader.scan, index, &review->path),
        .mode = entry->mode,
        .bytes = entry->kind < SCAN_FOLDER ? buf_span(&review->content) : span_of(""),
        .why = entry->kind,
    };
    return give(review, item, e);
}

/* A file that was just put here has its old time, which any write to it will change. */
static void record(struct review *review, size_t index) {
    const struct scan *scan = review->reader.scan;
    const struct scan_entry *entry = &scan->entries[index];
    struct stock stock = {scan_path(scan, index, &review->path), entry->kind, entry->mode};
    bool is_backdated = review->request.is_first &&
                        entry->stamp.modified_ns < entry->stamp.changed_ns - BACKDATED_NS;

    if (entry->kind < SCAN_FOLDER && (is_backdated || scan_is_settled(scan, index))) {
        stock.stamp = entry->stamp;
    }
    inventory_add(&review->after, stock);
}

static bool is_unchanged(const struct stock *was, const struct scan_entry *entry) {
    return was && was->kind == entry->kind && was->mode == entry->mode &&
           (entry->kind >= SCAN_FOLDER || scan_stamp_equal(&was->stamp, &entry->stamp));
}

static int review_entry(struct review *review, size_t index, struct err *e) {
    struct scan_entry *entry = &review->reader.scan->entries[index];
    const char *path = scan_path(review->reader.scan, index, &review->path);
    const struct stock *shut = inventory_find(&review->opened, path);
    int order = 1;

    while (upcoming(review) && (order = parcel_compare_paths(upcoming(review)->path, path)) < 0) {
        if (tell_gone(review, e) < 0) {
            return e->code;
        }
    }
    const struct stock *was = order == 0 ? upcoming(review) : NULL;
    bool has_changed = !review->request.is_first && (shut || !is_unchanged(was, entry));
    if (has_changed && entry->kind < SCAN_FOLDER &&
        scan_read(&review->reader, index, &review->content, e) < 0) {
        return e->code;
    }
    if (entry->kind == SCAN_GONE) {
        return 0;
    }
    entry->mode = shut ? shut->mode & 0777 : entry->mode;
    bool is_replaced = was && (was->kind == SCAN_FOLDER) != (entry->kind == SCAN_FOLDER);
    review->next += was && !is_replaced;
    record(review, index);
    if (is_replaced && tell_gone(review, e) < 0) {
        return e->code;
    }
    return has_changed ? tell(review, index, e) : 0;
}

static int review_all(struct review *review, struct err *e) {
    struct scan_rules rules = {&review->request.globs, &review->request.paths, recall,
                               .context = review, .above = &review->request.above};

    int r = shutters_scan(review->root, &rules, &review->opened, &review->reader.scan, e);
    for (size_t i = 0; r == 0 && i < review->reader.scan->count; i++) {
        r = review_entry(review, i, e);
    }
    while (r == 0 && upcoming(review)) {
        r = tell_gone(review, e);
    }
    return r < 0 ? r : parcel_encoder_flush(&review->encoder, e);
}

int serve_scan(struct call *call, struct codec *request, struct err *e) {
    SCOPED(review)
    struct review review = {
        .root = call->place->workspace,
        .known = INVENTORY_INIT,
        .before = INVENTORY_INIT,
        .after = INVENTORY_INIT,
        .opened = INVENTORY_INIT,
        .path = BUF_INIT(SIZE_MAX), /* the depth limits it */
        .content = BUF_INIT(SCAN_FILE_MAX),
        .encoder = call_parcel_encoder(call),
    };
    const struct scan_request *asked = &review.request;
    const char *scratch = call->place->scratch;

    if (!scan_request_code(request, &review.request)) {
        return malformed_request(e);
    }
    if ((*asked->since && inventory_load(&review.before, scratch, asked->since, e) < 0) ||
        call_read_parcel(call, (struct parcel_sink){learn, &review.known}, e) < 0) {
        return e->code;
    }
    inventory_index(&review.known);
    if (review_all(&review, e) < 0) {
        return e->code;
    }
    inventory_discard(scratch, asked->obsolete);
    inventory_save(&review.after, scratch, asked->name);
    return 0;
}
