#include "sandbox/transfer.h"

#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "parcel/pack.h"
#include "parcel/unpack.h"
#include "sandbox/delivery.h"
#include "sandbox/files.h"

#define RESERVE_MAX (1024 * MIB)
#define ENTRY_BYTES (4 * KIB) /* what even an empty folder may take on a disk */

/* Stands between the maker of the items and their sink. */
struct tally {
    const char *from;
    struct transfer_report *report;
    uint64_t count_max, room;
    struct transfer_terms terms;
    struct parcel_sink next;
};

void transfer_report_drop(struct transfer_report *report) {
    strv_drop(&report->left_out);
}

/* A name may be another link, so ".." can be counted only before the first name. */
static bool may_lead_out(const struct parcel_item *link) {
    size_t depth = 0;

    for (const char *at = link->path; *at; at++) {
        depth += *at == '/';
    }
    for (struct span rest = link->bytes, name; span_split(&rest, '/', &name);) {
        if (span_is(name, "..") && depth-- == 0) {
            return true;
        }
        depth = span_is(name, "..") || span_is(name, ".") ? depth : 0;
    }
    return !*link->path || span_starts(link->bytes, "/");
}

static int note_omission(const struct tally *tally, const struct parcel_item *item, struct err *e) {
    struct transfer_report *report = tally->report;
    const char *why = item->kind == PARCEL_LINK ? "A link that may lead out of the copy"
                      : item->why == ENODEV     ? "Not a file, link or folder"
                                                : strerror((int)MIN(item->why, INT_MAX));

    if (!*item->path) {
        return err_set(e, -EINVAL, "%s: %s", tally->from, why);
    }
    if (report->left_out_count++ < TRANSFER_NAMED_MAX) {
        strv_push(&report->left_out, xasprintf("%.1000s: %s", item->path, why));
    }
    return 0;
}

static int count_item(void *context, const struct parcel_item *item, struct err *e) {
    const struct tally *tally = context;
    struct transfer_report *report = tally->report;

    if (report->count + report->left_out_count >= tally->count_max) {
        return err_set(e, -EFBIG, "%s holds more than %d files; copy it in parts", tally->from,
                       TRANSFER_COUNT_MAX);
    }
    if (item->kind == PARCEL_OMITTED ||
        (item->kind == PARCEL_LINK && tally->terms.is_wary && may_lead_out(item))) {
        return note_omission(tally, item, e);
    }
    report->count += item->kind != PARCEL_PIECE;
    report->bytes += item->bytes.len;
    if (report->bytes > tally->terms.bytes_max) {
        return err_set(e, -EFBIG, "%s holds more than the %s that it may", tally->from,
                       TEXT_SIZE(tally->terms.bytes_max));
    }
    if (report->bytes + report->count * ENTRY_BYTES > tally->room) {
        return err_set(e, -ENOSPC, "%s takes more than %s, and would fill the disk", tally->from,
                       TEXT_SIZE(tally->room));
    }
    struct parcel_item passed = *item;
    passed.mode &= tally->terms.is_wary ? 0755 : 0777;
    return tally->next.take(tally->next.context, &passed, e);
}

/* "" for a path that stands for what a folder holds. */
static char *last_name(const char *path) {
    struct span rest = span_of(path), name = span_of("");

    for (struct span part; span_split(&rest, '/', &part);) {
        name = part.len > 0 ? part : name;
    }
    return xmemdup(name.ptr, span_is(name, ".") || span_is(name, "..") ? 0 : name.len);
}

static int pack_source(void *context, struct parcel_sink sink, struct err *e) {
    struct tally *tally = context;

    tally->next = sink;
    return pack(&(struct packer){{count_item, tally}}, AT_FDCWD, tally->from, "", e);
}

int transfer_put(const struct sandbox *sandbox, const char *from, const char *to,
                 struct transfer_report *report, const struct cancel *cancel, struct err *e) {
    struct tally tally = {from, report, UINT64_MAX, UINT64_MAX, {UINT64_MAX}};
    SCOPED(mem) char *name = last_name(from);

    return delivery_put(sandbox, (struct put_request){to, name},
                        (struct delivery){pack_source, &tally}, cancel, e);
}

int transfer_get(const struct sandbox *sandbox, const char *from, const char *to,
                 struct transfer_terms terms, struct transfer_report *report,
                 const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);
    SCOPED(unpacker) struct unpacker *unpacker = NULL;
    SCOPED(mem) char *name = last_name(from);
    SCOPED(mem) char *real = NULL;
    bool follows = terms.is_wary && *name && !span_ends(span_of(from), "/");

    if ((follows && sandbox_resolve(sandbox, from, &real, cancel, e) < 0) ||
        unpacker_new(to, name, 0, &unpacker, e) < 0) {
        return e->code;
    }
    uint64_t room = unpacker_free_bytes(unpacker);
    struct tally tally = {from,
                          report,
                          TRANSFER_COUNT_MAX,
                          room - MIN(room / 10, RESERVE_MAX),
                          terms,
                          unpacker_sink(unpacker)};
    file_request_code(ENCODE_TO(&request.message), &(struct file_request){real ? real : from});
    return delivery_run(&request, OPERATION_GET, (struct delivery){.output = {count_item, &tally}},
                        cancel, e);
}
