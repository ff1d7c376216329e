#include "runtime/kubernetes/arrival.h"

#include "core/mem.h"
#include "image/platform.h"
#include "runtime/kubernetes/manifest.h"
#include "runtime/kubernetes/member.h"

/* Events take one more kubectl, so they are watched only once a start is slow. */
#define NO_POD_MS 1000
#define NOT_RUNNING_MS 5000

#define WATCH_SECONDS "60" /* the longest that one outlives a keeper that is killed */
#define REWATCH_MS 500

/* How long something that stands in the pod's way is put up with. */
enum stay {
    STAY_NONE,  /* nothing is in the way */
    STAY_LONG,  /* the cluster is working on it: --kube-timeout */
    STAY_QUEUE, /* room may come free: --kube-queue */
    STAY_NOT,
};

struct arrival {
    const struct cluster *cluster;
    const struct launch *launch;
    const json_t *job;
    json_t *pod;
    struct kubectl pods, events;
    int64_t events_due_ms, pods_due_ms;

    enum stay stay;
    int64_t queued_since_ms;
    bool node_is_coming;
    struct err obstacle;
};

static void arrival_drop(struct arrival *arrival) {
    json_decref(arrival->pod);
    kubectl_drop(&arrival->pods);
    kubectl_drop(&arrival->events);
}

/* In the words of runc, containerd and CRI-O. */
static bool tells_of_other_platform(const char *words) {
    return strcasestr(words, "exec format error") || strstr(words, "no match for platform") ||
           strstr(words, "for architecture");
}

static void meet(struct arrival *arrival, enum stay stay, const char *what, const char *words) {
    struct err met;

    err_set(&met, -EREMOTEIO, "%s: %s%.*s", what,
            tells_of_other_platform(words)
                ? "the image is not for " PLATFORM
                  ", as hutch is. Choose another with --image. The node says: "
                : "",
            (int)(strlen(words) - span_ends(span_of(words), ".")), words);
    if (arrival->stay == STAY_NOT) {
        return;
    }
    if (stay != STAY_NOT && strcmp(met.msg, arrival->obstacle.msg) != 0) {
        notify(arrival->launch->notifier, NOTICE_INFO, "waiting: %s", met.msg);
    }
    if (stay == STAY_QUEUE && arrival->stay != STAY_QUEUE) {
        arrival->queued_since_ms = clock_now_ms();
    }
    arrival->stay = stay;
    arrival->obstacle = met;
}

static const json_t *sandbox_state(const json_t *pod) {
    const json_t *statuses = member(pod, "status.containerStatuses");

    return member(member_with(statuses, "name", MANIFEST_CONTAINER), "state");
}

static void describe_exit(const json_t *end, struct err *e) {
    struct span words = span_trim(json_get_span(end, "message"));

    err_set(e, -ESHUTDOWN, "ended with status %d (%s)%s%.*s", (int)json_get_count(end, "exitCode"),
            member_text(end, "reason"), words.len > 0 ? ": " : "", SPAN_ARG(words));
}

bool arrival_explain_end(const json_t *pod, struct err *e) {
    const json_t *disruption =
        member_with(member(pod, "status.conditions"), "type", "DisruptionTarget");
    const json_t *end = member(sandbox_state(pod), "terminated");
    const char *reason = member_text(pod, "status.reason");

    if (*reason) {
        err_set(e, -ESHUTDOWN, "was %s (%s): %s",
                strcmp(reason, "Evicted") == 0 ? "evicted" : "ended", reason,
                member_text(pod, "status.message"));
    } else if (strcmp(member_text(disruption, "status"), "True") == 0) {
        err_set(e, -ESHUTDOWN, "was evicted (%s): %s", member_text(disruption, "reason"),
                member_text(disruption, "message"));
    } else if (member(pod, "metadata.deletionTimestamp")) {
        err_set(e, -ESHUTDOWN, "was deleted");
    } else if (end) {
        describe_exit(end, e);
    } else {
        return false;
    }
    return true;
}

static void judge_container(struct arrival *arrival, const json_t *status) {
    const char *reason = member_text(status, "state.waiting.reason");
    const char *words = member_text(status, "state.waiting.message");
    const json_t *end = member(status, "state.terminated");

    if (strstr(reason, "Image")) {
        /* A back-off only repeats the failure that has led to it. */
        bool is_busy = strstr(words, "QPS exceeded") || strstr(words, "toomanyrequests") ||
                       (strstr(reason, "BackOff") && arrival->stay == STAY_QUEUE);
        SCOPED(mem)
        char *what =
            xasprintf("cannot pull the image %s (%s)", member_text(status, "image"), reason);
        meet(arrival, is_busy ? STAY_QUEUE : STAY_NOT, what, words);
    } else if (strstr(reason, "Err")) {
        meet(arrival, STAY_NOT, "the pod cannot start", words);
    } else if (json_get_count(end, "exitCode") > 0) {
        SCOPED(mem) char *what = xasprintf("the container %s failed", member_text(status, "name"));
        struct err how;
        describe_exit(end, &how);
        meet(arrival, STAY_NOT, what, how.msg);
    }
}

static void judge_pod(struct arrival *arrival) {
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    const json_t *pod = arrival->pod;
    const json_t *placing = member_with(member(pod, "status.conditions"), "type", "PodScheduled");
    struct err how;

    if (arrival_explain_end(pod, &how)) {
        SCOPED(mem)
        char *words =
            xasprintf("it %s%s", how.msg,
                      strstr(how.msg, "not found") ? ". The image needs sh and sleep" : "");
        meet(arrival, STAY_NOT, "the pod did not come up", words);
    } else if (strcmp(member_text(placing, "reason"), "Unschedulable") == 0) {
        meet(arrival, arrival->node_is_coming ? STAY_LONG : STAY_QUEUE,
             "the pod cannot be scheduled", member_text(placing, "message"));
        arrival->events_due_ms = MIN(arrival->events_due_ms, clock_now_ms());
    }
    for (size_t i = 0; i < COUNT(lists); i++) {
        const json_t *statuses = member(pod, lists[i]);
        for (size_t k = 0; k < json_array_size(statuses); k++) {
            judge_container(arrival, json_array_get(statuses, k));
        }
    }
}

/* What kept it from being made, or from being placed, is then over. */
static void take_pod(struct arrival *arrival, json_t *pod) {
    if (!arrival->pod) {
        kubectl_drop(&arrival->events);
        arrival->events_due_ms = clock_deadline_ms(NOT_RUNNING_MS);
    }
    if (!arrival->pod || (!member(arrival->pod, "spec.nodeName") && member(pod, "spec.nodeName"))) {
        arrival->stay = STAY_NONE;
    }
    json_decref(arrival->pod);
    arrival->pod = pod;
    judge_pod(arrival);
}

static void judge_event(struct arrival *arrival, const json_t *event) {
    const char *reason = member_text(event, "reason"), *words = member_text(event, "message");

    if (strcmp(reason, "FailedCreate") == 0) {
        /* A namespace that was just made has no service account yet. */
        bool may_pass = strstr(words, "exceeded quota") || strstr(words, "status unknown") ||
                        strstr(words, "service account") || !strstr(words, "forbidden");
        meet(arrival, may_pass ? STAY_QUEUE : STAY_NOT, "the cluster refuses the pod", words);
        if (strstr(words, "violates PodSecurity \"restricted")) {
            arrival->obstacle.code = ARRIVAL_RESTRICTED;
        }
    } else if (strcmp(reason, "TriggeredScaleUp") == 0 || strcmp(reason, "Nominated") == 0) {
        arrival->node_is_coming = true;
        meet(arrival, STAY_LONG, "the pod has no node yet", words);
    } else if (strcmp(reason, "Pulling") == 0 && arrival->stay != STAY_QUEUE) {
        meet(arrival, STAY_LONG, "the image is not there yet", words);
    } else if (strcmp(reason, "FailedMount") == 0 || strcmp(reason, "FailedAttachVolume") == 0 ||
               strcmp(reason, "FailedCreatePodSandBox") == 0) {
        meet(arrival, STAY_QUEUE, "the node cannot set the pod up", words);
    }
}

/* A new watch starts with all that the server has cached. To ask for the very latest can fail, and
 * what is newer follows anyway. */
static int watch(const struct arrival *arrival, struct kubectl *call, const char *selection,
                 const json_t *subject, struct err *e) {
    SCOPED(mem)
    char *path = xasprintf(
        "/api/v1/namespaces/%s/%s%%3D%s&watch=1&resourceVersion=0&timeoutSeconds=" WATCH_SECONDS,
        arrival->cluster->namespace, selection, member_text(subject, "metadata.uid"));

    kubectl_drop(call);
    return kubectl_begin(call, arrival->cluster,
                         (struct kubectl_request){KUBECTL_ARGUMENTS(KUBECTL_GET_RAW, path)}, e);
}

static int begin_watches(struct arrival *arrival, struct err *e) {
    int64_t now_ms = clock_now_ms();

    if (arrival->pods.output < 0 && now_ms >= arrival->pods_due_ms &&
        watch(arrival, &arrival->pods, "pods?labelSelector=controller-uid", arrival->job, e) < 0) {
        return e->code;
    }
    return arrival->events.output < 0 && now_ms >= arrival->events_due_ms
               ? watch(arrival, &arrival->events, "events?fieldSelector=involvedObject.uid",
                       arrival->pod ? arrival->pod : arrival->job, e)
               : 0;
}

static int hear(struct kubectl *call, int64_t *due_ms, const char *what, struct err *e) {
    *due_ms = clock_deadline_ms(REWATCH_MS);
    return kubectl_listen(call, e) < 0 ? err_wrap(e, "cannot watch %s", what) : 0;
}

static int await_news(struct arrival *arrival, int64_t deadline_ms, struct err *e) {
    if (begin_watches(arrival, e) < 0) {
        return e->code;
    }
    struct pollfd polled[] = {{arrival->events.output, POLLIN, 0},
                              {arrival->pods.output, POLLIN, 0}};

    deadline_ms = MIN(deadline_ms, polled[0].fd < 0 ? arrival->events_due_ms : CLOCK_NEVER);
    deadline_ms = MIN(deadline_ms, polled[1].fd < 0 ? arrival->pods_due_ms : CLOCK_NEVER);
    if (cancel_poll(arrival->launch->cancel, polled, COUNT(polled), deadline_ms, e) < 0 ||
        (polled[0].revents && hear(&arrival->events, &arrival->events_due_ms, "events", e) < 0) ||
        (polled[1].revents && hear(&arrival->pods, &arrival->pods_due_ms, "the pod", e) < 0)) {
        return e->code;
    }
    for (json_t *event; (event = kubectl_next_object(&arrival->events)); json_decref(event)) {
        judge_event(arrival, event);
    }
    for (json_t *pod; (pod = kubectl_next_object(&arrival->pods));) {
        take_pod(arrival, pod);
    }
    return 0;
}

static int give_up(const struct arrival *arrival, bool is_queued, struct err *e) {
    const struct cluster_spec *spec = &arrival->launch->spec->cluster;
    const char *cause = arrival->stay != STAY_NONE ? arrival->obstacle.msg
                        : arrival->pod             ? "the pod has not started"
                                                   : "the Job has made no pod";

    return err_set(e, -EREMOTEIO, "%s. To wait longer than %g s, raise --kube-%s", cause,
                   (double)(is_queued ? spec->queue_ms : spec->timeout_ms) / 1000,
                   is_queued ? "queue" : "timeout");
}

int arrival_await(const struct cluster *cluster, const struct launch *launch, const json_t *job,
                  json_t **out, struct err *e) {
    const struct cluster_spec *spec = &launch->spec->cluster;
    int64_t last_ms = clock_deadline_ms((int64_t)spec->timeout_ms);
    SCOPED(arrival)
    struct arrival arrival = {cluster,
                              launch,
                              job,
                              .pods = KUBECTL_INIT,
                              .events = KUBECTL_INIT,
                              .events_due_ms = clock_deadline_ms(NO_POD_MS)};

    while (arrival.stay != STAY_NOT) {
        int64_t queue_ends_ms = arrival.stay == STAY_QUEUE
                                    ? arrival.queued_since_ms + (int64_t)spec->queue_ms
                                    : CLOCK_NEVER;
        if (member(sandbox_state(arrival.pod), "running")) {
            *out = json_take(&arrival.pod);
            return 0;
        }
        if (clock_now_ms() >= MIN(last_ms, queue_ends_ms)) {
            return give_up(&arrival, queue_ends_ms < last_ms, e);
        }
        if (await_news(&arrival, MIN(last_ms, queue_ends_ms), e) < 0) {
            return e->code;
        }
    }
    *e = arrival.obstacle;
    return e->code;
}
