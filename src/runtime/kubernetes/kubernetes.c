/*
 * The Kubernetes runtime: one Job for each sandbox, whose stream is that of a `kubectl exec`.
 *
 * The cluster removes the Job whatever becomes of us. Until we are attached the Job has a deadline,
 * and its shell waits only so long. After that, the guest exits when its stream ends or its lease
 * runs out. A Job that has ended is removed at once, and takes its pod and its policy along.
 */
#include <signal.h>

#include "core/fd.h"
#include "core/mem.h"
#include "runtime/handover.h"
#include "runtime/kubernetes/arrival.h"
#include "runtime/kubernetes/manifest.h"
#include "runtime/kubernetes/member.h"
#include "runtime/kubernetes/policy.h"
#include "runtime/kubernetes/scrutiny.h"

#define PARTING_MS 10000 /* for a call that only hastens what the cluster would do anyway */

struct kubernetes {
    struct instance instance;
    struct cluster cluster;
    json_t *asked;    /* the pod as hutch wants it, with no patch */
    json_t *job;      /* as the cluster has it, which settles the namespace */
    json_t *pod;      /* the same, when it had just started */
    json_t *versions; /* the answer to GET /api */
    char *name;       /* of the Job, as soon as there may be one */
    struct handover handover;
    bool may_run_commands;
};

#define REQUEST(...) ((struct kubectl_request){KUBECTL_ARGUMENTS(__VA_ARGS__)})

static int check_patched(const json_t *ours, json_t *theirs, struct err *e) {
    for (void *at = json_object_iter(theirs); at; at = json_object_iter_next(theirs, at)) {
        if (!json_object_get(ours, json_object_iter_key(at))) {
            return err_set(e, -EINVAL, "has \"%s\", where a pod has only metadata and spec",
                           json_object_iter_key(at));
        }
    }
    return scrutiny_check(ours, theirs, SCRUTINY_PATCHED, e);
}

static int apply_patch(const struct kubernetes *kube, const struct launch *launch, json_t **out,
                       struct err *e) {
    struct kubectl_request request = {KUBECTL_ARGUMENTS("patch", "--local", "--filename=-",
                                                        "--type=strategic", "--output=json",
                                                        "--patch-file", KUBECTL_ATTACHMENT),
                                      kube->asked, launch->spec->cluster.patch};

    if (!*request.attachment) {
        *out = json_incref(kube->asked);
        return 0;
    }
    if (kubectl_run(&kube->cluster, request, launch->cancel, out, e) < 0) {
        bool is_refused = e->code == -EREMOTEIO || e->code == KUBECTL_INVALID;
        struct span words = span_of(e->msg);
        span_skip(&words, "unable to parse \"\": ");
        return err_set(e, is_refused ? RUNTIME_MISUSED : e->code, "cannot apply --kube-patch: %s",
                       words.ptr);
    }
    return check_patched(kube->asked, *out, e) < 0
               ? err_set(e, RUNTIME_MISUSED, "--kube-patch %s", e->msg)
               : 0;
}

static int limit_memory(const struct kubernetes *kube, const struct launch *launch, json_t *pod,
                        struct err *e) {
    SCOPED(json) json_t *ranges = NULL;

    if (manifest_names_memory(pod)) {
        return 0;
    }
    if (kubectl_run(&kube->cluster, REQUEST("get", "limitranges", "--output=json"), launch->cancel,
                    &ranges, e) < 0) {
        return err_wrap(e, "cannot ask the cluster");
    }
    manifest_limit_memory(pod, member(ranges, "items"), launch->spec->limits.memory_bytes.value);
    return 0;
}

static int note_job(const struct kubernetes *kube, const struct claim *claim, struct err *e) {
    SCOPED(mem)
    char *note =
        xasprintf("%s\n%s\n%s", kube->name, kube->cluster.namespace, kube->cluster.context);

    return claim_note(claim, RUNTIME_KUBERNETES, note, e);
}

/* It is never cancelled: the cluster would make the Job all the same, just after we had looked. */
static int create_job(struct kubernetes *kube, const struct launch *launch, char *name,
                      const json_t *pod, struct err *e) {
    const struct spec *spec = launch->spec;
    SCOPED(json)
    json_t *job = manifest_job(name, launch->claim->id, pod,
                               spec->cluster.timeout_ms + 2 * spec->connection.patience_ms);
    /* To validate costs kubectl a schema, and only a patch can be misspelled. */
    struct kubectl_request request = {
        KUBECTL_ARGUMENTS("create", "--filename=-", "--output=json",
                          *spec->cluster.patch ? "--validate=strict" : "--validate=false"),
        job};
    json_t *made = NULL;

    kube->name = name;
    if (note_job(kube, launch->claim, e) < 0 ||
        kubectl_run(&kube->cluster, request, NULL, &made, e) < 0) {
        if (e->code != -ETIMEDOUT) {
            free(mem_take(&kube->name));
        }
        return err_set(e, e->code == KUBECTL_INVALID ? RUNTIME_MISUSED : e->code,
                       "cannot create a Job: %s", e->msg);
    }
    json_decref(kube->job);
    kube->job = made;
    kube->cluster.namespace = member_text(made, "metadata.namespace");
    notify(launch->notifier, NOTICE_DETAIL, "Job %s in the namespace %s", name,
           kube->cluster.namespace);
    return 0;
}

/* The calls that shut the network, and that are made while the pod starts. */
struct shutting {
    struct kubectl creation, others, versions;
};

static void shutting_drop(struct shutting *calls) {
    kubectl_drop(&calls->creation);
    kubectl_drop(&calls->others);
    kubectl_drop(&calls->versions);
}

static int begin_shutting(const struct kubernetes *kube, const struct launch *launch,
                          struct shutting *calls, struct err *e) {
    const struct cluster *cluster = &kube->cluster;
    SCOPED(json) json_t *policy = policy_for(kube->job, launch->claim->id);
    SCOPED(mem)
    char *path =
        xasprintf("/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies", cluster->namespace);
    SCOPED(mem) char *others = xasprintf("%s?labelSelector=%%21" MANIFEST_LABEL, path);
    struct kubectl_request creation = {
        KUBECTL_ARGUMENTS("create", "--filename=-", "--validate=false"), policy};

    if (kubectl_begin(&calls->creation, cluster, creation, e) < 0 ||
        kubectl_begin(&calls->others, cluster, REQUEST(KUBECTL_GET_RAW, others), e) < 0 ||
        kubectl_begin(&calls->versions, cluster, REQUEST(KUBECTL_GET_RAW, "/api"), e) < 0 ||
        kubectl_finish(&calls->creation, launch->cancel, NULL, e) < 0) {
        return err_wrap(e, "cannot create the sandbox's NetworkPolicy");
    }
    return 0;
}

static int finish_shutting(struct kubernetes *kube, const struct launch *launch,
                           struct shutting *calls, struct err *e) {
    SCOPED(json) json_t *others = NULL;

    if (kubectl_finish(&calls->others, launch->cancel, &others, e) < 0 ||
        kubectl_finish(&calls->versions, launch->cancel, &kube->versions, e) < 0) {
        return err_wrap(e, "cannot confirm that the sandbox's network is shut");
    }
    kube->instance.pod.api_address = policy_api_address(kube->versions);
    return policy_check_others(others, kube->pod, e);
}

static int start_pod(struct kubernetes *kube, const struct launch *launch, bool is_restricted,
                     const char *suffix, struct err *e) {
    SCOPED(shutting) struct shutting calls = {KUBECTL_INIT, KUBECTL_INIT, KUBECTL_INIT};
    SCOPED(json) json_t *patched = NULL;
    const char *id = launch->claim->id;
    bool is_shut = kube->instance.pod.is_shut;

    json_decref(kube->asked);
    kube->asked = manifest_pod(launch->spec, kube->instance.image, id, is_restricted);
    if (apply_patch(kube, launch, &patched, e) < 0 || limit_memory(kube, launch, patched, e) < 0 ||
        create_job(kube, launch, xasprintf("hutch-%s%s", id, suffix), patched, e) < 0 ||
        (is_shut && begin_shutting(kube, launch, &calls, e) < 0) ||
        arrival_await(&kube->cluster, launch, kube->job, &kube->pod, e) < 0) {
        return e->code;
    }
    if (scrutiny_check(kube->asked, kube->pod, SCRUTINY_ADMITTED, e) < 0) {
        return err_set(
            e, e->code,
            "as it admits the pod, the cluster %s. Exempt pods with the label " MANIFEST_LABEL
            " from that",
            e->msg);
    }
    return is_shut ? finish_shutting(kube, launch, &calls, e) : 0;
}

static void delete_job(struct cluster cluster, const char *name) {
    cluster.patience_ms = MIN(cluster.patience_ms, PARTING_MS);
    kubectl_run(&cluster,
                REQUEST(KUBECTL_DELETE, "jobs.batch", name, "--cascade=background", "--wait=false"),
                NULL, NULL, &(struct err){0});
}

static int start_pod_that_fits(struct kubernetes *kube, const struct launch *launch,
                               struct err *e) {
    const char *level = launch->spec->cluster.security;

    int r = start_pod(kube, launch, strcmp(level, "restricted") == 0, "", e);
    if (r != ARRIVAL_RESTRICTED || strcmp(level, "auto") != 0) {
        return r;
    }
    notify(launch->notifier, NOTICE_INFO,
           "the namespace %s allows no root, so the sandbox has no sudo; --kube-security "
           "restricted starts it sooner",
           kube->cluster.namespace);
    SCOPED(mem) char *refused = mem_take(&kube->name);
    delete_job(kube->cluster, refused);
    return start_pod(kube, launch, true, "-r", e);
}

static int begin_setting_deadline(const struct kubernetes *kube, struct kubectl *call,
                                  const char *seconds, struct err *e) {
    SCOPED(mem)
    char *patch = xasprintf("--patch={\"spec\":{\"activeDeadlineSeconds\":%s}}", seconds);

    return kubectl_begin(call, &kube->cluster,
                         REQUEST("patch", "jobs.batch", kube->name, "--type=merge", patch), e);
}

/* Now that the pod runs, its shell's own patience stands in for the Job's deadline. */
static int attach(struct kubernetes *kube, const struct launch *launch, struct err *e) {
    SCOPED(kubectl) struct kubectl lifting = KUBECTL_INIT;
    SCOPED(strv)
    struct strv argv = kubectl_command(
        &kube->cluster, KUBECTL_ARGUMENTS("exec", "--stdin", "--container", MANIFEST_CONTAINER,
                                          member_text(kube->pod, "metadata.name"), "--", "sh"));
    struct handover_plan plan = {.title = "kubectl exec",
                                 .argv = argv.items,
                                 .patience_ms = kube->cluster.patience_ms,
                                 .is_for_pod = true,
                                 .notifier = launch->notifier,
                                 .cancel = launch->cancel};

    if (begin_setting_deadline(kube, &lifting, "null", e) < 0 ||
        (kube->instance.stream = handover_start(&kube->handover, &plan, e)) < 0) {
        return e->code;
    }
    if (kubectl_finish(&lifting, launch->cancel, NULL, e) < 0) {
        return err_wrap(e, "cannot lift the Job's deadline");
    }
    kube->may_run_commands = true;
    return claim_forget(launch->claim, e);
}

static int kubernetes_start(const struct launch *launch, struct instance **out, struct err *e) {
    const struct spec *spec = launch->spec;
    struct kubernetes *kube = xcalloc(1, sizeof *kube);

    *kube = (struct kubernetes){
        {&runtime_kubernetes, *spec->image ? spec->image : RUNTIME_DEFAULT_IMAGE, -1,
         .lease_ms = spec->connection.lease_ms, .pod = {true, !spec->cluster.keeps_network}},
        {spec->cluster.context, spec->cluster.namespace, (int64_t)spec->connection.patience_ms},
        .handover = HANDOVER_INIT};
    *out = &kube->instance;
    if (mounts_have(&spec->mounts, MOUNT_SHARED) || mounts_have(&spec->mounts, MOUNT_PROTECTED)) {
        return err_set(e, -EINVAL, "a pod cannot mount this machine's files");
    }
    return start_pod_that_fits(kube, launch, e) < 0 ? e->code : attach(kube, launch, e);
}

/* The kernel kills the tether once process 1 has gone, and kubectl passes that status on. */
static bool guest_has_exited(const struct kubernetes *kube) {
    return kube->handover.status == 128 + SIGKILL;
}

static void kubernetes_explain(struct instance *instance, struct err *e) {
    struct kubernetes *kube = (struct kubernetes *)instance;
    const char *name = member_text(kube->pod, "metadata.name");
    struct cancel soon = cancel_within(NULL, PARTING_MS);
    SCOPED(json) json_t *pod = NULL;
    struct err how;

    handover_explain(&kube->handover, e);
    if (strstr(e->msg, SENTRY_ALARM)) {
        return;
    }
    int r = kubectl_run(&kube->cluster, REQUEST("get", "pod", name, "--output=json"), &soon, &pod,
                        &how);
    if (r == KUBECTL_NOT_FOUND) {
        err_set(e, -ESHUTDOWN, "the sandbox is gone: its pod was evicted or deleted");
    } else if (r == 0 && arrival_explain_end(pod, &how) &&
               !strstr(how.msg, "ended with status 0")) {
        err_set(e, -ESHUTDOWN, "the sandbox is gone: its pod %s", how.msg);
    }
}

/* To delete the Job would take the policy from a pod that may still run commands. A Job that is
 * past its deadline has its pod ended first. */
static void expire_job(struct kubernetes *kube) {
    SCOPED(kubectl) struct kubectl call = KUBECTL_INIT;
    struct cancel soon = cancel_within(NULL, PARTING_MS);
    struct err ignored;

    if (begin_setting_deadline(kube, &call, "1", &ignored) == 0) {
        kubectl_finish(&call, &soon, NULL, &ignored);
    }
}

static bool kubernetes_destroy(struct instance *instance) {
    struct kubernetes *kube = (struct kubernetes *)instance;

    fd_drop(&instance->stream);
    handover_end(&kube->handover);
    if (kube->may_run_commands && !guest_has_exited(kube)) {
        expire_job(kube);
    } else if (kube->name) {
        delete_job(kube->cluster, kube->name);
    }
    json_decref(kube->asked);
    json_decref(kube->job);
    json_decref(kube->pod);
    json_decref(kube->versions);
    free(kube->name);
    free(kube);
    return true;
}

/* Only a Job that was never attached is noted. One try will do, since it has a deadline. */
static bool kubernetes_sweep(const char *id, const char *note) {
    SCOPED(mem) char *copy = xstrdup(note);
    char *rest = copy;
    const char *name = strsep(&rest, "\n"), *namespace = strsep(&rest, "\n");

    (void)id;
    if (rest) {
        delete_job((struct cluster){rest, namespace, PARTING_MS}, name);
    }
    return true;
}

const struct runtime runtime_kubernetes = {
    .name = RUNTIME_KUBERNETES,
    .start = kubernetes_start,
    .explain = kubernetes_explain,
    .destroy = kubernetes_destroy,
    .sweep = kubernetes_sweep,
};
