#include "runtime/kubernetes/policy.h"

#include "runtime/kubernetes/manifest.h"
#include "runtime/kubernetes/member.h"

json_t *policy_for(const json_t *job, const char *id) {
    const char *name = member_text(job, "metadata.name");

    /* clang-format off */
    return json_pack("{s:s, s:s, s:{s:s, s:o, s:[{s:s, s:s, s:s, s:s}]}, s:{s:{s:{s:s}}, s:[s, s]}}",
        "apiVersion", "networking.k8s.io/v1",
        "kind", "NetworkPolicy",
        "metadata",
            "name", name,
            "labels", manifest_labels(id),
            "ownerReferences",
                "apiVersion", "batch/v1", "kind", "Job",
                "name", name, "uid", member_text(job, "metadata.uid"),
        "spec",
            "podSelector", "matchLabels", MANIFEST_LABEL, id,
            "policyTypes", "Ingress", "Egress");
    /* clang-format on */
}

static bool has_item(const json_t *list, const json_t *value) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), value)) {
            return true;
        }
    }
    return false;
}

/* An operator that is unknown counts as met. */
static bool meets(const json_t *labels, const json_t *expression) {
    const json_t *value = json_object_get(labels, member_text(expression, "key"));
    struct span test = json_get_span(expression, "operator");
    bool is_among = has_item(member(expression, "values"), value);

    return span_is(test, "In")             ? is_among
           : span_is(test, "NotIn")        ? !is_among
           : span_is(test, "Exists")       ? value != NULL
           : span_is(test, "DoesNotExist") ? value == NULL
                                           : true;
}

static bool selects(const json_t *selector, const json_t *labels) {
    json_t *wanted = member(selector, "matchLabels");
    const json_t *expressions = member(selector, "matchExpressions");
    bool fits = true;

    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        fits &= json_equal(json_object_iter_value(at),
                           json_object_get(labels, json_object_iter_key(at))) != 0;
    }
    for (size_t i = 0; i < json_array_size(expressions); i++) {
        fits &= meets(labels, json_array_get(expressions, i));
    }
    return fits;
}

static bool allows(const json_t *spec, const char *type, const char *rules) {
    SCOPED(json) json_t *name = json_string(type);

    return has_item(member(spec, "policyTypes"), name) && json_array_size(member(spec, rules)) > 0;
}

int policy_check_others(const json_t *list, const json_t *pod, struct err *e) {
    const json_t *policies = member(list, "items");

    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *policy = json_array_get(policies, i), *spec = member(policy, "spec");
        if (selects(member(spec, "podSelector"), member(pod, "metadata.labels")) &&
            (allows(spec, "Egress", "egress") || allows(spec, "Ingress", "ingress"))) {
            return err_set(e, -EPERM,
                           "the NetworkPolicy %s opens the network of the sandbox's pod. Have it "
                           "leave out pods with the label " MANIFEST_LABEL ", use another "
                           "--kube-namespace, or accept the cluster's network with --net cluster",
                           member_text(policy, "metadata.name"));
        }
    }
    return 0;
}

const char *policy_api_address(const json_t *versions) {
    return member_text(json_array_get(member(versions, "serverAddressByClientCIDRs"), 0),
                       "serverAddress");
}
