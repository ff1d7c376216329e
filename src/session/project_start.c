/*
 * project_start.c - start or join the sandbox that project.c has described.
 */
#include "core/mem.h"
#include "git/protect.h"
#include "sandbox/running.h"
#include "session/authorities.h"
#include "session/copying.h"
#include "session/project.h"
#include "session/tenancy.h"

static int start_protected(const struct project *project, const struct notifier *notifier,
                           const struct cancel *cancel, struct sandbox **out, struct err *e) {
    SCOPED(mounts) struct mounts mounts = {0};
    struct spec spec = project->spec;

    for (size_t i = 0; i < spec.mounts.count; i++) {
        struct mount mount = copying_adapt(project, spec.mounts.items[i]);
        mounts_add(&mounts, mount.kind, mount.source, mount.target);
    }
    if (spec.project) {
        git_protect(project->path, &project->chosen, &mounts, notifier);
    }
    spec.mounts = mounts;
    return sandbox_start(&spec, notifier, cancel, out, e) < 0
               ? e->code
               : copying_carry(project, *out, cancel, e);
}

static void set_placeholders(struct sandbox *sandbox, const struct gate_spec *network) {
    for (size_t i = 0; i < network->secret_count; i++) {
        strv_setenv(&sandbox->guest.env, network->secrets[i].name, network->secrets[i].placeholder);
    }
}

int project_attach(const char *id, const struct notifier *notifier, const struct cancel *cancel,
                   struct sandbox **out, struct err *e) {
    SCOPED(sandbox) struct sandbox *sandbox = NULL;

    if (running_join(id, notifier, cancel, &sandbox, e) < 0 ||
        authorities_install(sandbox, span_of(""), cancel, e) < 0) {
        return e->code;
    }
    set_placeholders(sandbox, &sandbox->network);
    *out = mem_take(&sandbox);
    return 0;
}

int project_start(const struct project *project, const struct notifier *notifier,
                  const struct cancel *cancel, struct sandbox **out, struct err *e) {
    SCOPED(sandbox) struct sandbox *sandbox = NULL;

    if (tenancy_join(project, notifier, cancel, &sandbox, e) < 0 ||
        (!sandbox && start_protected(project, notifier, cancel, &sandbox, e) < 0) ||
        authorities_install(sandbox, buf_span(&project->network.company_roots), cancel, e) < 0) {
        return e->code;
    }
    snprintf(project->inside, PATH_MAX, "%s", sandbox->guest.workspace);
    for (size_t i = 0; i < project->env.count; i++) {
        strv_putenv(&sandbox->guest.env, project->env.items[i]);
    }
    set_placeholders(sandbox, project_network(project, sandbox));
    notify(notifier, NOTICE_DETAIL, "the sandbox's id is %s", sandbox->started.id);
    *out = mem_take(&sandbox);
    return 0;
}
