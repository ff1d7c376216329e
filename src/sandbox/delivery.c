#include "sandbox/delivery.h"

struct feeder {
    struct request *request;
    const struct cancel *cancel;
};

static int send_bytes(void *context, struct span bytes, struct err *e) {
    const struct feeder *feeder = context;

    return request_feed(feeder->request, bytes, feeder->cancel, e);
}

static int decode(void *decoder, bool is_stderr, struct span bytes, struct err *e) {
    return is_stderr ? request_malformed_reply(e) : parcel_decoder_feed(decoder, bytes, e);
}

int delivery_run(struct request *request, enum operation operation, struct delivery delivery,
                 const struct cancel *cancel, struct err *e) {
    struct feeder feeder = {request, cancel};
    SCOPED(parcel_encoder) struct parcel_encoder encoder = PARCEL_ENCODER_INIT(send_bytes, &feeder);
    SCOPED(parcel_decoder) struct parcel_decoder decoder = PARCEL_DECODER_INIT(delivery.output);

    if (delivery.output.take) {
        request->output = (struct output){decode, &decoder};
    }
    bool is_done = request_open(request, operation, e) == 0 &&
                   (!delivery.produce ||
                    (delivery.produce(delivery.context, parcel_encoder_sink(&encoder), e) == 0 &&
                     parcel_encoder_flush(&encoder, e) == 0));
    request->last_input = true;
    is_done = is_done && request_finish(request, cancel, e) == 0 &&
              parcel_decoder_finish(&decoder, e) == 0;
    request->output = (struct output){0};
    return is_done ? 0 : e->code;
}

int delivery_put(const struct sandbox *sandbox, struct put_request put, struct delivery delivery,
                 const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);

    put_request_code(ENCODE_TO(&request.message), &put);
    return delivery_run(&request, OPERATION_PUT, delivery, cancel, e);
}
