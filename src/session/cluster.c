#include "session/cluster.h"

#include <fcntl.h>

#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"

#define AT(member) offsetof(struct settings, member)
#define PATCH_MAX (32 * KIB)

static const struct refusal {
    size_t offset;
    const char *value; /* NULL for any */
    const char *why;
} refusals[] = {
    {AT(volumes), NULL,
     "a pod cannot mount this machine's files. Add one of the cluster's volumes with --kube-patch"},
    {AT(workspace), NULL, "a pod keeps no files. Leave it out, or use --sandbox docker or native"},
    {AT(dockerfile), NULL, "a cluster builds no images. Push one, and name it with --image"},
    {AT(image), "host", "a pod cannot have this machine's programs. Name an image with --image"},
    {AT(pids), NULL, "that limit is the kubelet's podPidsLimit. Leave it out"},
    {AT(gpus), "all", "the cluster must be told how many. Give a number"},
};

static int check_unused(const struct settings *settings, struct err *e) {
    for (size_t i = 0; i < option_count; i++) {
        if (option_came_as_flag(&options[i], settings) &&
            span_starts(span_of(options[i].name), "kube-")) {
            return err_set(e, -EINVAL, "--%s needs --sandbox kubernetes", options[i].name);
        }
    }
    return settings_keep_cluster_network(settings)
               ? err_set(e, -EINVAL, "--net cluster needs --sandbox kubernetes")
               : 0;
}

static int check_one(const struct settings *settings, const struct refusal *refusal,
                     struct err *e) {
    const struct option *option = option_of(refusal->offset);
    const char *text = settings->given[option - options].text;
    const char *source = option_source(option, settings);

    if (!text || !source || (refusal->value && strcmp(text, refusal->value) != 0)) {
        return 0;
    }
    SCOPED(mem)
    char *where =
        option_came_as_flag(option, settings) ? xstrdup("") : xasprintf(" (set by %s)", source);
    return err_set(e, -EINVAL, "--%s%s%s%s cannot be honoured on Kubernetes: %s", option->name,
                   refusal->value ? " " : "", refusal->value ? refusal->value : "", where,
                   refusal->why);
}

/* kubectl would read the first, and say nothing of the others. */
static bool has_second_document(struct span text) {
    bool has_begun = false, has_ended = false;

    for (struct span line; span_split(&text, '\n', &line);) {
        has_ended |= (span_skip(&line, "---") || span_skip(&line, "...")) && has_begun;
        line = span_trim(line);
        if (line.len > 0 && !span_starts(line, "#") && !span_starts(line, "%")) {
            if (has_ended) {
                return true;
            }
            has_begun = true;
        }
    }
    return false;
}

static int read_patch(const char *path, struct buf *patch, struct err *e) {
    if (file_read(AT_FDCWD, path, patch, e) < 0) {
        return err_set(e, -EINVAL, "--kube-patch must name a file of up to %zu KiB: %s",
                       PATCH_MAX / KIB, e->msg);
    }
    if (strlen(buf_text(patch)) != patch->len || !utf8_valid(buf_span(patch))) {
        return err_set(e, -EINVAL, "--kube-patch: %s must be YAML or JSON, in UTF-8", path);
    }
    buf_consume(patch, span_starts(buf_span(patch), UTF8_BOM) ? strlen(UTF8_BOM) : 0);
    buf_truncate(patch, span_trim(buf_span(patch)).len > 0 ? patch->len : 0);
    return has_second_document(buf_span(patch))
               ? err_set(e, -EINVAL, "--kube-patch: %s has several YAML documents. Merge them",
                         path)
               : 0;
}

int cluster_resolve(const struct settings *settings, struct buf *patch, struct cluster_spec *out,
                    struct err *e) {
    if (!settings_choose_kubernetes(settings)) {
        return check_unused(settings, e);
    }
    for (size_t i = 0; i < COUNT(refusals); i++) {
        if (check_one(settings, &refusals[i], e) < 0) {
            return e->code;
        }
    }
    *patch = BUF_INIT(PATCH_MAX);
    if (settings->kube_patch && read_patch(settings->kube_patch, patch, e) < 0) {
        return e->code;
    }
    *out = (struct cluster_spec){.context = settings->kube_context,
                                 .namespace = settings->kube_namespace,
                                 .pull_secrets = settings->kube_pull_secrets,
                                 .patch = buf_text(patch),
                                 .security = settings->kube_security,
                                 .queue_ms = (uint64_t)settings->kube_queue_ms,
                                 .timeout_ms = (uint64_t)settings->kube_timeout_ms,
                                 .keeps_network = settings_keep_cluster_network(settings)};
    return 0;
}

void cluster_list_configs(const struct settings *settings, struct strv *out) {
    const char *list = settings_choose_kubernetes(settings) ? getenv("KUBECONFIG") : NULL;

    if (settings->kube_patch) {
        strv_add(out, settings->kube_patch);
    }
    for (struct span rest = span_of(list ? list : ""), path; span_split(&rest, ':', &path);) {
        strv_push(out, xmemdup(path.ptr, path.len));
    }
}
