#include "runtime/kubernetes/arrival.h"
#include "runtime/kubernetes/manifest.h"
#include "runtime/kubernetes/member.h"
#include "runtime/kubernetes/policy.h"
#include "runtime/kubernetes/scrutiny.h"

#include "unit.h"

/* With ' for ". */
static json_t *parse(const char *text) {
    SCOPED(buf) struct buf copy = BUF_INIT(KIB);
    json_t *value = NULL;

    for (; *text; text++) {
        buf_add_char(&copy, (char)(*text == '\'' ? '"' : *text));
    }
    assert_int_equal(json_parse(buf_span(&copy), &value, &(struct err){0}), 0);
    return value;
}

static void expect_words(const char *row, int code, const struct err *e, const char *want) {
    if (want ? code == 0 || !strstr(e->msg, want) : code < 0) {
        fail_msg("%s: got \"%s\", wanted \"%s\"", row, code < 0 ? e->msg : "", want ? want : "");
    }
}

static json_t *usual_pod(void) {
    struct spec spec = {.user = "", .gpus = "", .oci_runtime = "gvisor"};

    spec.limits.memory_bytes = (struct limit){256 * MIB, true};
    return manifest_pod(&spec, "debian:12", "abc", false);
}

enum part {
    METADATA,
    SPEC,
    SANDBOX,
    RESPELLED, /* the same, in a way that only the cluster may */
    VOLUME,    /* one more */
    SIDECAR,   /* the same */
    SECOND,    /* container */
};

static void change(json_t *pod, enum part part, json_t *more) {
    json_t *spec = member(pod, "spec"), *containers = member(spec, "containers");

    if (part == VOLUME || part == SECOND) {
        json_array_append(part == VOLUME ? member(spec, "volumes") : containers, more);
    } else if (part == SIDECAR) {
        json_object_set_new(spec, "initContainers", json_pack("[O]", more));
    } else {
        json_object_update_recursive(part == METADATA ? member(pod, "metadata")
                                     : part == SPEC   ? spec
                                                      : json_array_get(containers, 0),
                                     more);
    }
}

TEST(others_may_add_to_a_pod_but_not_open_it) {
    static const struct {
        enum part part;
        const char *change, *refusal;
    } rows[] = {
        {METADATA, "{'labels': {'team': 'a'}, 'annotations': {'b': 'c'}}"},
        {SPEC, "{'tolerations': [{'key': 'gpu'}], 'nodeSelector': {'pool': 'a'}}"},
        {SPEC, "{'hostNetwork': false, 'dnsPolicy': 'ClusterFirst', 'serviceAccountName': 'a'}"},
        {SPEC, "{'securityContext': {'seccompProfile': {'type': 'Localhost'}}}"},
        {SANDBOX, "{'resources': {'requests': {'cpu': '100m'}}, 'imagePullPolicy': 'Always'}"},
        {VOLUME, "{'name': 'data', 'persistentVolumeClaim': {'claimName': 'a'}}"},
        {SIDECAR, "{'name': 'db', 'restartPolicy': 'Always', 'ports': [{'containerPort': 1}]}"},

        {METADATA, "{'labels': {'hutch.sandbox': 'other'}}",
         "changes metadata.labels.hutch.sandbox"},
        {METADATA, "{'annotations': {'k8s.v1.cni.cncf.io/networks': 'a'}}", "no NetworkPolicy"},
        {METADATA,
         "{'annotations': {'container.apparmor.security.beta.kubernetes.io/sandbox': "
         "'unconfined'}}",
         "takes a profile away"},
        {SPEC, "{'automountServiceAccountToken': true}",
         "changes spec.automountServiceAccountToken"},
        {SPEC, "{'restartPolicy': 'OnFailure'}", "changes spec.restartPolicy"},
        {SPEC, "{'runtimeClassName': 'runc'}", "changes spec.runtimeClassName"},
        {SPEC, "{'containers': []}", "changes spec.containers[sandbox]"},
        {SPEC, "{'hostNetwork': true}", "sets spec.hostNetwork"},
        {SPEC, "{'hostPID': true}", "sets spec.hostPID"},
        {SPEC, "{'hostIPC': true}", "sets spec.hostIPC"},
        {SPEC, "{'shareProcessNamespace': true}", "sets spec.shareProcessNamespace"},
        {SPEC, "{'securityContext': {'seccompProfile': {'type': 'Unconfined'}}}", "a filter away"},
        {SANDBOX, "{'securityContext': {'seccompProfile': {'type': 'Unconfined'}}}",
         "a filter away"},
        {SANDBOX, "{'securityContext': {'privileged': true}}",
         "[sandbox].securityContext.privileged"},
        {SANDBOX, "{'securityContext': {'allowPrivilegeEscalation': true}}", "changes"},
        {SANDBOX, "{'securityContext': {'capabilities': {'add': ['NET_ADMIN']}}}", "capabilities"},
        {SANDBOX, "{'securityContext': {'capabilities': {'drop': []}}}", "capabilities.drop"},
        {SANDBOX, "{'command': ['sleep', '9']}", "changes spec.containers[sandbox].command"},
        {SANDBOX, "{'livenessProbe': {'exec': {}}}", "outside the guest's filter"},
        {SANDBOX, "{'ports': [{'hostPort': 80}]}", "opens a port of the node"},
        {SANDBOX, "{'env': [{'name': 'KUBERNETES_SERVICE_HOST'}]}", "hides the API server"},
        {VOLUME, "{'name': 'n', 'hostPath': {'path': '/'}}", "sets spec.volumes[n].hostPath"},
        {VOLUME, "{'name': 'n', 'projected': {'sources': [{}, {'serviceAccountToken': {}}]}}",
         "service account's token"},
        {SIDECAR, "{'name': 'n', 'securityContext': {'privileged': true}}", "gives it the node"},
        {SIDECAR, "{'name': 'n', 'securityContext': {'capabilities': {'add': ['NET_ADMIN']}}}",
         "adds capabilities to spec.initContainers[n]"},
        {SECOND, "{'name': 'n'}", "keep the Job from ending"},

        {RESPELLED, "{'image': 'mirror.example.com/debian:12'}", "[sandbox].image"},
        {RESPELLED, "{'resources': {'limits': {'memory': '256Mi'}}}", "limits.memory"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(json) json_t *ours = usual_pod();
        SCOPED(json) json_t *theirs = usual_pod();
        SCOPED(json) json_t *more = parse(rows[i].change);
        struct err e;

        change(theirs, rows[i].part, more);
        expect_words(rows[i].change, scrutiny_check(ours, theirs, SCRUTINY_PATCHED, &e), &e,
                     rows[i].refusal);
        expect_words(rows[i].change, scrutiny_check(ours, theirs, SCRUTINY_ADMITTED, &e), &e,
                     rows[i].part == RESPELLED ? NULL : rows[i].refusal);
    }
}

TEST(only_a_policy_that_selects_the_pod_and_allows_something_opens_it) {
#define OUT "'policyTypes': ['Egress'], 'egress': [{}]}"
#define WHERE(key, test, values)                                                  \
    "{'podSelector': {'matchExpressions': [{'key': '" key "', 'operator': '" test \
    "', 'values': [" values "]}]}, " OUT
    static const struct {
        const char *spec;
        bool opens;
    } rows[] = {
        {"{'podSelector': {}, 'policyTypes': ['Ingress', 'Egress']}", false},
        {"{'podSelector': {}, 'policyTypes': ['Ingress'], 'egress': [{}]}", false},
        {"{'podSelector': {}, 'policyTypes': ['Ingress'], 'ingress': [{}]}", true},
        {"{'podSelector': {}, " OUT, true},
        {"{'podSelector': {'matchLabels': {'app': 'web'}}, " OUT, false},
        {"{'podSelector': {'matchLabels': {'app.kubernetes.io/managed-by': 'hutch'}}, " OUT, true},
        {WHERE("hutch.sandbox", "DoesNotExist", ""), false},
        {WHERE("hutch.sandbox", "Exists", ""), true},
        {WHERE("hutch.sandbox", "In", "'x'"), false},
        {WHERE("hutch.sandbox", "In", "'x', 'abc'"), true},
        {WHERE("hutch.sandbox", "NotIn", "'abc'"), false},
        {WHERE("app", "NotIn", "'web'"), true},
    };
    SCOPED(json) json_t *pod = usual_pod();

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(json)
        json_t *list = json_pack("{s:[{s:{s:s}, s:o}]}", "items", "metadata", "name", "theirs",
                                 "spec", parse(rows[i].spec));
        struct err e;
        expect_words(rows[i].spec, policy_check_others(list, pod, &e), &e,
                     rows[i].opens ? "NetworkPolicy theirs opens" : NULL);
    }
}

TEST(the_end_of_a_pod_is_told_by_its_first_cause) {
#define KILLED                                                                             \
    "'containerStatuses': [{'name': 'sandbox', 'state': {'terminated': {'exitCode': 137, " \
    "'reason': 'OOMKilled'}}}]"
    static const char *const rows[][2] = {
        {"{'status': {'phase': 'Running'}}"},
        {"{'status': {" KILLED "}}", "ended with status 137 (OOMKilled)"},
        {"{'metadata': {'deletionTimestamp': 'now'}, 'status': {" KILLED "}}", "was deleted"},
        {"{'status': {'reason': 'Evicted', 'message': 'low on disk', " KILLED "}}",
         "was evicted (Evicted): low on disk"},
        {"{'metadata': {'deletionTimestamp': 'now'}, 'status': {'conditions': [{'type': "
         "'DisruptionTarget', 'status': 'True', 'reason': 'Preempted', 'message': 'for "
         "another'}]}}",
         "was evicted (Preempted): for another"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(json) json_t *pod = parse(rows[i][0]);
        struct err e;
        expect_words(rows[i][0], -arrival_explain_end(pod, &e), &e, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(others_may_add_to_a_pod_but_not_open_it),
        cmocka_unit_test(only_a_policy_that_selects_the_pod_and_allows_something_opens_it),
        cmocka_unit_test(the_end_of_a_pod_is_told_by_its_first_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
