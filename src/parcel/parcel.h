/*
 * parcel.h - a tree of files as a stream of items, and those as bytes.
 *
 * Whatever makes items hands them to a sink, and whatever takes them is one. So a packer, the
 * encoder, the decoder and an unpacker can be put in a row, on either side of the wire.
 *
 * On the wire an item is a 32-bit length and its fields. The decoder trusts nothing and does no
 * I/O. What it passes on has a plain path, no set-id bit, and the pieces of each file in a row.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"

#define PARCEL_PIECE_MAX (64 * KIB)
#define PARCEL_PATH_MAX (32 * KIB) /* a walk's depth in names of any length */
#define PARCEL_NOW INT64_MIN

enum parcel_kind {
    PARCEL_FILE = 1,
    PARCEL_PIECE, /* more of the file before it; it has no path */
    PARCEL_LINK,
    PARCEL_FOLDER,
    PARCEL_OMITTED, /* something is there, and does not travel */
    PARCEL_GONE,
    PARCEL_KIND_LIMIT
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is no array of them */
struct parcel_item {
    uint32_t kind;
    const char *path; /* relative, and "" for the top itself */
    uint32_t mode;    /* at most 0777 */
    int64_t modified_ns;
    struct span bytes; /* a piece of content, or a link's target */
    bool goes_on;      /* a PARCEL_PIECE follows */
    uint32_t why;      /* omitted: an errno or, in a scan, an enum scan_kind */
};

/* An item is valid during the call only. */
struct parcel_sink {
    int (*take)(void *context, const struct parcel_item *item, struct err *e);
    void *context;
};

/* Gives the sink an item whose bytes may be of any length, in pieces. */
int parcel_give(struct parcel_sink sink, struct parcel_item item, struct err *e);

/* As strcmp(), in the order of a walk: what a folder holds comes straight after it. */
int parcel_compare_paths(const char *a, const char *b);

struct parcel_encoder {
    struct buf pending;
    int (*write)(void *context, struct span bytes, struct err *e);
    void *context;
};

#define PARCEL_ENCODER_INIT(its_write, its_context) \
    ((struct parcel_encoder){BUF_INIT(MIB), (its_write), (its_context)})

void parcel_encoder_drop(struct parcel_encoder *encoder);
struct parcel_sink parcel_encoder_sink(struct parcel_encoder *encoder);
int parcel_encoder_flush(struct parcel_encoder *encoder, struct err *e);

struct parcel_decoder {
    struct buf pending;
    struct parcel_sink sink;
    bool is_in_file;
};

#define PARCEL_DECODER_INIT(its_sink) ((struct parcel_decoder){BUF_INIT(MIB), (its_sink), false})

void parcel_decoder_drop(struct parcel_decoder *decoder);

/* Both fail with -EPROTO for a stream that is malformed or cut short. */
int parcel_decoder_feed(struct parcel_decoder *decoder, struct span bytes, struct err *e);
int parcel_decoder_finish(const struct parcel_decoder *decoder, struct err *e);
