#include "runtime/kubernetes/scrutiny.h"

#include "core/mem.h"
#include "runtime/kubernetes/manifest.h"
#include "runtime/kubernetes/member.h"

/* Members of ours that are no walls, or whose other values are judged below. */
static const char *const free_to_all[] = {
    "annotations", "dnsConfig", "dnsPolicy",
    "runAsGroup",  "runAsUser", "seccompProfile",
    "sizeLimit",   "sysctls",   "terminationGracePeriodSeconds",
    NULL};
static const char *const free_to_cluster[] = {"image", "resources", NULL};

static const struct hole {
    enum {
        IN_POD,
        IN_CONTAINER, /* any of them */
        IN_SANDBOX,   /* the one that commands run in */
        IN_VOLUME,
    } place;
    const char *path;
    const char *text;  /* that it must not have; NULL if it must not be set at all */
    const char *cause; /* goes on from "which" */
} holes[] = {
    {IN_POD, "hostNetwork", NULL, "no NetworkPolicy binds"},
    {IN_POD, "hostPID", NULL, "shows the node's processes"},
    {IN_POD, "hostIPC", NULL, "shares the node's memory"},
    {IN_POD, "shareProcessNamespace", NULL, "keeps the guest from being process 1"},
    {IN_POD, "securityContext.seccompProfile.type", "Unconfined", "takes a filter away"},
    {IN_POD, "securityContext.appArmorProfile.type", "Unconfined", "takes a profile away"},
    {IN_CONTAINER, "securityContext.privileged", NULL, "gives it the node"},
    {IN_CONTAINER, "securityContext.procMount", "Unmasked", "shows the node's kernel"},
    {IN_CONTAINER, "securityContext.seccompProfile.type", "Unconfined", "takes a filter away"},
    {IN_CONTAINER, "securityContext.appArmorProfile.type", "Unconfined", "takes a profile away"},
    {IN_CONTAINER, "securityContext.seLinuxOptions.type", "spc_t", "takes a profile away"},
    {IN_SANDBOX, "lifecycle", NULL, "runs outside the guest's filter"},
    {IN_SANDBOX, "livenessProbe", NULL, "runs outside the guest's filter"},
    {IN_SANDBOX, "readinessProbe", NULL, "runs outside the guest's filter"},
    {IN_SANDBOX, "startupProbe", NULL, "runs outside the guest's filter"},
    {IN_SANDBOX, "restartPolicy", NULL, "keeps the Job from ending"},
    {IN_VOLUME, "hostPath", NULL, "shows the node's files"},
};

static bool is_listed(const char *const *names, const char *name) {
    while (*names && strcmp(*names, name) != 0) {
        names++;
    }
    return *names != NULL;
}

/* A list of objects is merged by one of their members, and may grow. Any other is one value. */
static const char *merge_key(const json_t *list) {
    const json_t *first = json_array_get(list, 0);

    return member(first, "mountPath") ? "mountPath" : member(first, "name") ? "name" : NULL;
}

/* If not, `path` is left to lead to the first difference. */
static bool is_kept(json_t *ours, const json_t *theirs, enum scrutiny_stage stage,
                    struct buf *path) {
    const char *key = merge_key(ours);
    size_t len = path->len;

    for (size_t i = 0; key && i < json_array_size(ours); i++) {
        const char *name = member_text(json_array_get(ours, i), key);
        buf_printf(path, "[%s]", name);
        if (!is_kept(json_array_get(ours, i), member_with(theirs, key, name), stage, path)) {
            return false;
        }
        buf_truncate(path, len);
    }
    for (void *at = json_object_iter(ours); at; at = json_object_iter_next(ours, at)) {
        const char *name = json_object_iter_key(at);
        bool is_free = is_listed(free_to_all, name) ||
                       (stage == SCRUTINY_ADMITTED && is_listed(free_to_cluster, name));
        buf_printf(path, "%s%s", len > 0 ? "." : "", name);
        if (!is_free &&
            !is_kept(json_object_iter_value(at), json_object_get(theirs, name), stage, path)) {
            return false;
        }
        buf_truncate(path, len);
    }
    return key || json_is_object(ours) || json_equal(ours, theirs);
}

static int check_holes(const json_t *object, unsigned place, const char *where, struct err *e) {
    for (const struct hole *hole = holes; hole < holes + COUNT(holes); hole++) {
        const json_t *value = hole->place == place ? member(object, hole->path) : NULL;
        if (value && !json_is_false(value) && !json_is_null(value) &&
            (!hole->text || strcmp(member_text(object, hole->path), hole->text) == 0)) {
            return err_set(e, -EPERM, "sets %s.%s%s%s, which %s", where, hole->path,
                           hole->text ? " to " : "", hole->text ? hole->text : "", hole->cause);
        }
    }
    return 0;
}

static int check_volume(const json_t *volume, struct err *e) {
    SCOPED(mem) char *where = xasprintf("spec.volumes[%s]", member_text(volume, "name"));
    const json_t *sources = member(volume, "projected.sources");

    for (size_t i = 0; i < json_array_size(sources); i++) {
        if (member(json_array_get(sources, i), "serviceAccountToken")) {
            return err_set(e, -EPERM, "puts a service account's token in %s", where);
        }
    }
    return check_holes(volume, IN_VOLUME, where, e);
}

static int check_container(const json_t *container, const json_t *ours, const char *list,
                           struct err *e) {
    static const char capabilities[] = "securityContext.capabilities.add";
    const char *name = member_text(container, "name");
    SCOPED(mem) char *where = xasprintf("spec.%s[%s]", list, name);
    const json_t *added = member(container, capabilities), *ports = member(container, "ports");
    const json_t *env = member(container, "env");

    if (json_array_size(added) > 0 && !json_equal(added, member(ours, capabilities))) {
        return err_set(e, -EPERM, "adds capabilities to %s", where);
    }
    for (size_t i = 0; i < json_array_size(ports); i++) {
        if (json_get_count(json_array_get(ports, i), "hostPort") > 0) {
            return err_set(e, -EPERM, "opens a port of the node for %s; use --publish", where);
        }
    }
    if (strcmp(name, MANIFEST_CONTAINER) != 0) {
        return strcmp(list, "containers") == 0
                   ? err_set(e, -EPERM,
                             "adds %s, which would keep the Job from ending. A sidecar goes in "
                             "initContainers, with restartPolicy: Always",
                             where)
                   : check_holes(container, IN_CONTAINER, where, e);
    }
    if (member_with(env, "name", "KUBERNETES_SERVICE_HOST") ||
        member_with(env, "name", "KUBERNETES_SERVICE_PORT")) {
        return err_set(e, -EPERM, "hides the API server's address from %s", where);
    }
    return check_holes(container, IN_CONTAINER, where, e) < 0
               ? e->code
               : check_holes(container, IN_SANDBOX, where, e);
}

static int check_parts(const json_t *ours, const json_t *spec, struct err *e) {
    static const char *const lists[] = {"containers", "initContainers"};
    const json_t *own = json_array_get(member(ours, "spec.containers"), 0);
    const json_t *volumes = member(spec, "volumes");

    for (size_t i = 0; i < COUNT(lists); i++) {
        const json_t *list = member(spec, lists[i]);
        for (size_t k = 0; k < json_array_size(list); k++) {
            if (check_container(json_array_get(list, k), own, lists[i], e) < 0) {
                return e->code;
            }
        }
    }
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        if (check_volume(json_array_get(volumes, i), e) < 0) {
            return e->code;
        }
    }
    return check_holes(spec, IN_POD, "spec", e);
}

static int check_annotations(json_t *annotations, struct err *e) {
    for (void *at = json_object_iter(annotations); at;
         at = json_object_iter_next(annotations, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, "k8s.v1.cni.cncf.io/networks") == 0) {
            return err_set(e, -EPERM, "sets %s, a network that no NetworkPolicy binds", name);
        }
        if (span_starts(span_of(name), "container.apparmor.security.beta.kubernetes.io/") &&
            span_is(json_get_span(annotations, name), "unconfined")) {
            return err_set(e, -EPERM, "sets %s, which takes a profile away", name);
        }
    }
    return 0;
}

int scrutiny_check(const json_t *ours, const json_t *theirs, enum scrutiny_stage stage,
                   struct err *e) {
    SCOPED(buf) struct buf path = BUF_INIT(KIB);

    if (!is_kept((json_t *)ours, theirs, stage, &path)) {
        return err_set(e, -EPERM, "changes %s, which hutch sets itself", buf_text(&path));
    }
    /* The Job's controller has its own, which it takes off again. */
    if (stage == SCRUTINY_PATCHED && member(theirs, "metadata.finalizers")) {
        return err_set(e, -EPERM, "sets metadata.finalizers, which would keep the pod for good");
    }
    return check_annotations(member(theirs, "metadata.annotations"), e) < 0
               ? e->code
               : check_parts(ours, member(theirs, "spec"), e);
}
