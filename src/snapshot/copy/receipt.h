/*
 * receipt.h - turns what a guest says has changed into a snapshot.
 *
 * Nothing is believed. Each path, size and count is checked, and every id is made here. A change to
 * a path that the veil holds back is dropped; any other breach fails with -EPROTO.
 */
#pragma once

#include "parcel/parcel.h"
#include "snapshot/copy/veil.h"

struct receipt {
    struct vault *vault;
    const struct veil *veil;
    struct oid base;
    struct changes removals, settings; /* each in the order of a walk */
    struct buf content;                /* of the file that is coming */
    bool keeps_file;
    uint64_t count, path_bytes, content_bytes;
};

struct receipt receipt_begin(struct vault *vault, const struct veil *veil, const struct oid *base);
void receipt_drop(struct receipt *receipt);

/* For the items of a decoder. */
struct parcel_sink receipt_sink(struct receipt *receipt);

/* The base with all the changes. */
int receipt_finish(struct receipt *receipt, struct oid *out, struct err *e);
