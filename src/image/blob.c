#include "image/blob.h"

/* So much more is read of a layer that cannot be unpacked, to learn whether it has come whole. */
#define INQUEST_MAX (64 * MIB)

struct blob {
    struct source source;
    const struct descriptor *descriptor;
    struct hasher hasher;
    uint64_t bytes;
    bool is_judged;
};

static void blob_drop(struct blob *blob) {
    hasher_drop(&blob->hasher);
}

static int read_checked(void *context, struct span *out, struct err *e) {
    struct blob *blob = context;
    char digest[DIGEST_SIZE];

    int r = blob->source.read(blob->source.context, out, e);
    if (r > 0) {
        hasher_add(&blob->hasher, *out);
        blob->bytes += out->len;
    }
    blob->is_judged = r <= 0 || blob->bytes > blob->descriptor->size;
    if (r < 0 || !blob->is_judged) {
        return r;
    }
    hasher_end(&blob->hasher, digest);
    return r == 0 && digest_expect(digest, blob->descriptor->digest, e) < 0
               ? e->code
               : descriptor_expect_size(blob->descriptor, blob->bytes, e);
}

/* A wrong digest says more than the decompressor's complaint, which is only its symptom. */
static int hold_inquest(struct blob *blob, size_t index, struct err *e) {
    struct span piece;
    struct err cause;

    while (!blob->is_judged && blob->descriptor->size - blob->bytes <= INQUEST_MAX) {
        if (read_checked(blob, &piece, &cause) == -EBADMSG) {
            return err_set(e, cause.code, "layer %zu: %s", index + 1, cause.msg);
        }
    }
    return e->code;
}

int blob_add_layer(struct intake *intake, size_t index, const struct descriptor *descriptor,
                   struct source source, const struct cancel *cancel, struct err *e) {
    SCOPED(blob) struct blob blob = {source, descriptor};

    if (hasher_begin(&blob.hasher, descriptor->digest, e) < 0) {
        return e->code;
    }
    int r = intake_add_layer(intake, index, (struct source){read_checked, &blob}, cancel, e);
    return r == -EBADMSG ? hold_inquest(&blob, index, e) : r;
}
