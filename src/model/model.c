#include "model/model.h"

#include "core/mem.h"
#include "model/brake.h"

#define RETRIES_MAX 4
#define FIRST_WAIT_MS 250
#define WAIT_MAX_MS 60000

/* For one request, which may be too large for the limit however well the others do. */
#define THROTTLES_MAX 16

static int ask_once(struct model *model, const struct model_request *request,
                    struct model_reply *reply, struct err *e) {
    reply->retry_after_ms = 0;
    reply->is_throttled = false;
    return model->complete(model, request, reply, e);
}

/* A rate limit is the brake's to wait out, and uses none of the request's own retries. */
static int ask_in_turn(struct model *model, const struct model_request *request,
                       struct model_reply *reply, struct err *e) {
    struct brake_pass pass = {0};

    for (int throttles = 1;; throttles++) {
        if (brake_enter(model->brake, &pass, request->cancel, e) < 0) {
            return e->code;
        }
        int r = ask_once(model, request, reply, e);
        if (r != MODEL_TRY_AGAIN || !reply->is_throttled ||
            reply->retry_after_ms > BRAKE_PAUSE_MAX_MS) {
            brake_leave(model->brake, r == 0);
            return r;
        }
        if (!brake_press(model->brake, &pass, reply->retry_after_ms) ||
            throttles == THROTTLES_MAX) {
            return err_set(e, MODEL_THROTTLED, "%s (tried %d times)", e->msg, throttles);
        }
        request->stream(request->context, STREAM_RETRY, span_of(e->msg));
    }
}

int model_ask(struct model *model, const struct model_request *request, struct model_reply *reply,
              struct err *e) {
    int64_t back_off_ms = FIRST_WAIT_MS;

    for (int retry = 1;; retry++, back_off_ms *= 3) {
        int r = (model->brake ? ask_in_turn : ask_once)(model, request, reply, e);
        if (r != MODEL_TRY_AGAIN) {
            return r;
        }
        int64_t wait_ms = MAX(reply->retry_after_ms, back_off_ms);
        if (wait_ms > WAIT_MAX_MS) {
            return err_set(e, MODEL_THROTTLED, "%s. It asks for a wait of %lld s; try again then",
                           e->msg, (long long)wait_ms / 1000);
        }
        if (retry > RETRIES_MAX) {
            return err_set(e, r, "%s (tried %d times)", e->msg, retry);
        }
        SCOPED(mem)
        char *why = xasprintf("%s; trying again in %g s", e->msg, (double)wait_ms / 1000);
        request->stream(request->context, STREAM_RETRY, span_of(why));
        if (cancel_sleep(request->cancel, wait_ms, e) < 0) {
            return e->code;
        }
    }
}
