/*
 * gate.h - a sandbox's only way to the network and from it, on the keeper's loop.
 *
 * The guest hands over connections unread, as lines of the trunk, and is trusted with nothing. The
 * keeper's clients, who are on the host, may change the rules and answer questions.
 */
#pragma once

#include <uv.h>

#include "base/notice.h"
#include "core/err.h"
#include "gate/audience.h"
#include "gate/spec.h"
#include "wire/frame.h"

struct gate;

/* Does all that can fail, so that no sandbox is started in vain. Borrows the spec. */
int gate_new(const struct gate_spec *spec, const struct notifier *notifier, struct gate **out,
             struct err *e);
void gate_free(struct gate *gate);

/* The certificate that the sandbox must believe, as PEM; "" if there are no secrets. */
const char *gate_authority(const struct gate *gate);

/* Once the guest has answered. The loop must turn between gate_stop() and gate_free(). */
void gate_start(struct gate *gate, uv_loop_t *loop,
                void (*send)(void *context, const struct frame *frame), void *context);
void gate_stop(struct gate *gate);

/* A frame from the guest, on TRUNK_CHANNEL or above. False if it breaks the rules. */
bool gate_take(struct gate *gate, const struct frame *frame);

/* Before the loop waits: first this, which may send frames; and then, once as many as can have been
 * written, how many bytes of them are left. */
void gate_settle(struct gate *gate);
void gate_pace(struct gate *gate, size_t unsent_bytes);

/* What follows is for the commands of message.h. */

void gate_watch(struct gate *gate, struct watcher *watcher);
void gate_unwatch(struct gate *gate, struct watcher *watcher);
void gate_answer(struct gate *gate, const char *text, enum gate_answer answer);
bool gate_is_answered(const struct gate *gate, const char *text);
int gate_add_rule(struct gate *gate, const char *text, struct err *e);
int gate_allow_only(struct gate *gate, const struct strv *rules, struct err *e);
int gate_publish(struct gate *gate, struct port_spec spec, struct err *e);
void gate_end_setup(struct gate *gate);
const struct journal *gate_journal(const struct gate *gate);

/* The caller drops `ports`. */
struct gate_status gate_status(const struct gate *gate);
