/*
 * kubectl.h - ask the cluster through the user's kubectl, so that every way of logging in works.
 *
 * A call is one process, and several may be under way at once. Its failure is told in kubectl's
 * words, which for a refusal are the cluster's. Only for the keeper, whose environment has no keys.
 */
#pragma once

#include <sys/types.h>

#include "base/cancel.h"
#include "base/json.h"
#include "base/tail.h"
#include "core/strv.h"

/* Where calls go; "" for kubectl's own choice. */
struct cluster {
    const char *context, *namespace;
    int64_t patience_ms; /* for one call */
};

struct kubectl {
    pid_t pid;
    int output;
    struct tail *complaints;
    struct buf heard;
    int64_t patience_ms;
};

#define KUBECTL_INIT ((struct kubectl){.output = -1})
#define KUBECTL_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A kuberc may have other defaults: for an output, which --raw refuses, and to ask first. */
#define KUBECTL_GET_RAW "get", "--output=", "--raw"
#define KUBECTL_DELETE "delete", "--interactive=false"

/* The file that a call finds its `attachment` in. */
#define KUBECTL_ATTACHMENT "/dev/fd/3"

/* The cluster has no such object. */
#define KUBECTL_NOT_FOUND (-ESRCH)

/* It finds fault with the form of the object that it was sent. */
#define KUBECTL_INVALID (-EBADMSG)

struct kubectl_request {
    const char *const *arguments;
    const json_t *input;
    const char *attachment;
};

/* Ends the process, if it still runs. */
void kubectl_drop(struct kubectl *call);

struct strv kubectl_command(const struct cluster *cluster, const char *const *arguments);

int kubectl_begin(struct kubectl *call, const struct cluster *cluster,
                  struct kubectl_request request, struct err *e);

/* Waits for its end. `answer` may be NULL, and otherwise gets the JSON that it has printed. */
int kubectl_finish(struct kubectl *call, const struct cancel *cancel, json_t **answer,
                   struct err *e);

/* Both of those. */
int kubectl_run(const struct cluster *cluster, struct kubectl_request request,
                const struct cancel *cancel, json_t **answer, struct err *e);

/* For a watch whose `output` is readable. Once it has ended, that is -1. */
int kubectl_listen(struct kubectl *call, struct err *e);

/* The object of the next whole line that was heard, or NULL. */
json_t *kubectl_next_object(struct kubectl *call);
