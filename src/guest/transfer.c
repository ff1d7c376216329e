/*
 * Whole trees, in and out.
 */
#include "core/fd.h"
#include "guest/operations.h"
#include "parcel/pack.h"
#include "parcel/unpack.h"

int serve_put(struct call *call, struct codec *request, struct err *e) {
    SCOPED(unpacker) struct unpacker *unpacker = NULL;
    struct put_request put;

    if (!put_request_code(request, &put)) {
        return malformed_request(e);
    }
    if (unpacker_new(put.path, put.name, UNPACK_MAKES_PARENTS | UNPACK_REMOVES, &unpacker, e) < 0) {
        return e->code;
    }
    return call_read_parcel(call, unpacker_sink(unpacker), e);
}

int serve_get(struct call *call, struct codec *request, struct err *e) {
    SCOPED(parcel_encoder) struct parcel_encoder encoder = call_parcel_encoder(call);
    struct file_request file;

    if (!file_request_code(request, &file)) {
        return malformed_request(e);
    }
    struct packer packer = {parcel_encoder_sink(&encoder)};
    return pack(&packer, AT_FDCWD, file.path, "", e) < 0 ? e->code
                                                         : parcel_encoder_flush(&encoder, e);
}
