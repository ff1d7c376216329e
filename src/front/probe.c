#include "front/probe.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/mem.h"
#include "front/walls.h"
#include "sandbox/exec.h"
#include "sandbox/files.h"
#include "session/project.h"

#define COMMAND_PATIENCE_MS 20000
#define OUTPUT_MAX (64 * KIB)
#define NOT_FOUND 127
#define SAMPLE_NAME "sample"

struct probe {
    const struct settings *settings;
    const struct notifier *notifier;
    const struct cancel *cancel;
    struct findings *findings;
};

struct trial {
    struct project project;
    struct sandbox *sandbox;
};

static void trial_drop(struct trial *trial) {
    sandbox_stop(trial->sandbox);
    project_drop(&trial->project);
}

static int trial_start(struct trial *trial, const struct probe *probe,
                       const struct settings *settings, struct err *e) {
    int r = cancel_check(probe->cancel, e);
    if (r < 0 || (r = project_resolve(settings, probe->notifier, &trial->project, e)) < 0) {
        return r;
    }
    return project_start(&trial->project, probe->notifier, probe->cancel, &trial->sandbox, e);
}

/* The same runtime and image, with nothing of the host's in it. Borrows from the probe. */
static struct settings bare_settings(const struct probe *probe) {
    struct settings bare = SETTINGS_INIT;

    bare.runtime = probe->settings->runtime;
    bare.image = probe->settings->image;
    bare.dockerfile = probe->settings->dockerfile;
    bare.oci_runtime = probe->settings->oci_runtime;
    bare.mount = "none";
    return bare;
}

static int collect(void *buf, bool is_stderr, struct span bytes, struct err *e) {
    (void)is_stderr;
    return buf_add(buf, bytes) ? 0 : err_set(e, -EFBIG, "it gave too much output");
}

/* Returns the exit status, with the output or the reason for having none in `out`. */
static unsigned run(const struct probe *probe, const struct sandbox *sandbox, const char *cwd,
                    char *argv[3], struct buf *out) {
    SCOPED(exec_result) struct exec_result result = {0};
    struct exec exec = {.request = {.argv = {argv, 3},
                                    .cwd = cwd,
                                    .env = sandbox->guest.env,
                                    .timeout_ms = COMMAND_PATIENCE_MS},
                        .output = {collect, out}};
    struct err e;

    if (sandbox_exec(sandbox, &exec, &result, probe->cancel, &e) < 0) {
        buf_add_text(out, e.msg);
        return 1;
    }
    return result.reply.status;
}

static void check_project(const struct probe *probe, const struct trial *trial) {
    const struct project *project = &trial->project;
    char *shell = (char *)trial->sandbox->guest.shell;
    SCOPED(entries) struct entries entries = {0};
    SCOPED(buf) struct buf output = BUF_INIT(OUTPUT_MAX);
    struct findings *findings = probe->findings;
    bool read_only = strcmp(project->mount, "ro") == 0;
    struct err e;

    if (!project->spec.project) {
        findings_add(findings, "project", FINDING_SKIPPED, "the project is not mounted");
    } else if (sandbox_search(trial->sandbox, OPERATION_LIST,
                              (struct search_request){project->inside, "", "", .entries_max = 1},
                              &entries, probe->cancel, &e) < 0) {
        findings_add(findings, "project", FINDING_FAILED,
                     "the project cannot be read: %s. Check the permissions of %s, and any --user",
                     e.msg, project->path);
    } else if (read_only || !*shell) {
        findings_add(findings, "project", FINDING_OK, "project visible");
    } else if (run(probe, trial->sandbox, project->inside, (char *[]){shell, "-c", "test -w ."},
                   &output) != 0) {
        findings_add(findings, "project", FINDING_FAILED,
                     "the project cannot be written. Check the permissions of %s, and any --user",
                     project->path);
    } else {
        findings_add(findings, "project", FINDING_OK, "project writable");
    }
}

/* The guest reads files as the user that commands run as, so this needs nothing of the image. */
static void check_walls(const struct probe *probe, const struct sandbox *sandbox) {
    SCOPED(buf) struct buf status = BUF_INIT(OUTPUT_MAX);
    SCOPED(buf) struct buf devices = BUF_INIT(OUTPUT_MAX);
    struct err ignored;

    sandbox_read(sandbox, "/proc/self/status", (struct output){collect, &status}, probe->cancel,
                 &ignored);
    sandbox_read(sandbox, "/proc/net/dev", (struct output){collect, &devices}, probe->cancel,
                 &ignored);
    walls_judge_process(buf_span(&status), probe->findings);
    if (!settings_choose_kubernetes(probe->settings)) {
        walls_judge_network(buf_span(&devices), probe->findings);
    } else if (settings_keep_cluster_network(probe->settings)) {
        findings_add(probe->findings, "network", FINDING_SKIPPED, "the network is the cluster's");
    } else { /* or it would not have started */
        findings_add(probe->findings, "network", FINDING_OK, "NetworkPolicy enforced");
    }
}

static void check_sudo(const struct probe *probe, const struct sandbox *sandbox) {
    SCOPED(buf) struct buf output = BUF_INIT(OUTPUT_MAX);

    unsigned status = run(probe, sandbox, "/", (char *[]){"sudo", "id", "-u"}, &output);
    struct span answer = span_trim(buf_span(&output));
    if (status == NOT_FOUND) {
        findings_add(probe->findings, "sudo", FINDING_SKIPPED,
                     "sudo: the image has no `id` to run");
    } else if (strstr(buf_text(&output), "allowed no root")) {
        findings_add(probe->findings, "sudo", FINDING_SKIPPED, "sudo: a restricted pod has none");
    } else if (status != 0 || !span_is(answer, "0")) {
        findings_add(probe->findings, "sudo", FINDING_FAILED,
                     "`sudo id -u` gave \"%.*s\". If PATH is set with --env, keep the image's "
                     "folders in it; or use --user root",
                     SPAN_ARG(span_head(answer, 200)));
    } else {
        findings_add(probe->findings, "sudo", FINDING_OK, "sudo");
    }
}

static void check_lodging(const struct probe *probe, const struct trial *trial) {
    const char *user = strv_getenv(&trial->sandbox->guest.env, "USER");

    findings_add(probe->findings, "start", FINDING_OK, "connects as %.40s",
                 user ? user : "someone");
    check_project(probe, trial);
    findings_add(probe->findings, "walls", FINDING_SKIPPED,
                 "walls, network and limits are its owner's; hutch adds none");
}

/* With the user's own settings, so that this fails if a conversation would. Returns whether there
 * is more to check. */
static bool check_start(const struct probe *probe) {
    SCOPED(trial) struct trial trial = {0};
    struct err e;

    if (trial_start(&trial, probe, probe->settings, &e) < 0) {
        findings_add(probe->findings, "start", FINDING_FAILED, "%s", e.msg);
        return false;
    }
    if (settings_choose_external(probe->settings)) {
        check_lodging(probe, &trial);
        return false;
    }
    findings_add(probe->findings, "start", FINDING_OK, "starts the image %s",
                 trial.sandbox->started.image);
    check_project(probe, &trial);
    check_walls(probe, trial.sandbox);
    check_sudo(probe, trial.sandbox);
    return !settings_choose_kubernetes(probe->settings); /* it mounts nothing, and has its limits */
}

static int write_sample(const struct probe *probe, const char *folder, struct err *e) {
    SCOPED(trial) struct trial trial = {0};
    struct settings settings = bare_settings(probe);

    settings.working_dir = folder;
    settings.mount = "rw";
    if (trial_start(&trial, probe, &settings, e) < 0) {
        return e->code;
    }
    return sandbox_write(trial.sandbox, GUEST_WORKSPACE "/" SAMPLE_NAME, span_of(""), probe->cancel,
                         e);
}

/* Only a real write shows this, so a folder of our own stands in for the project. */
static int try_ownership(const struct probe *probe, struct err *e) {
    const char *tmp = paths_getenv("TMPDIR");
    SCOPED(mem) char *folder = xasprintf("%s/hutch-doctor-XXXXXX", tmp ? tmp : "/tmp");
    struct stat st;

    if (!mkdtemp(folder)) {
        return err_set(e, -errno, "cannot make %s: %s. Point TMPDIR at a folder of yours", folder,
                       strerror(errno));
    }
    SCOPED(mem) char *sample = xasprintf("%s/" SAMPLE_NAME, folder);
    int r = write_sample(probe, folder, e);
    if (r == 0 && lstat(sample, &st) < 0) {
        r = err_set(e, -ENOENT,
                    "what is written inside does not reach %s. Share that folder with the engine's "
                    "machine, or point TMPDIR at one that is",
                    folder);
    } else if (r == 0 && st.st_uid != geteuid()) {
        r = err_set(e, -EPERM,
                    "what is written inside belongs to user %u, not to you. Turn off the engine's "
                    "userns-remap, or use --sandbox native",
                    st.st_uid);
    }
    unlink(sample);
    rmdir(folder);
    return r;
}

static void check_ownership(const struct probe *probe) {
    struct err e;

    if (probe->settings->user) {
        findings_add(probe->findings, "ownership", FINDING_SKIPPED,
                     "who owns new files: --user decides");
    } else if (try_ownership(probe, &e) < 0) {
        findings_add(probe->findings, "ownership", FINDING_FAILED, "%s", e.msg);
    } else {
        findings_add(probe->findings, "ownership", FINDING_OK, "new files are yours");
    }
}

enum limit_kind {
    LIMIT_MEMORY,
    LIMIT_CPUS,
    LIMIT_PIDS,
    LIMIT_DISK,
    LIMIT_KINDS
};

/* A limit that is asked for and cannot be enforced fails the start. `kinds` has a bit for each. */
static int try_limits(const struct probe *probe, unsigned kinds, struct err *e) {
    SCOPED(trial) struct trial trial = {0};
    struct settings settings = bare_settings(probe);

    settings.memory_bytes = kinds & 1U << LIMIT_MEMORY ? 512 * MIB : 0;
    settings.cpus = kinds & 1U << LIMIT_CPUS ? 0.5 : 0;
    settings.pids = kinds & 1U << LIMIT_PIDS ? 512 : 0;
    /* Some storage drivers refuse a size below their own default. Nothing is set aside. */
    settings.disk_bytes = kinds & 1U << LIMIT_DISK ? UINT64_C(20) << 30 : 0;
    return trial_start(&trial, probe, &settings, e);
}

static void check_limits(const struct probe *probe) {
    static const char *const names[] = {[LIMIT_MEMORY] = "memory",
                                        [LIMIT_CPUS] = "cpus",
                                        [LIMIT_PIDS] = "pids",
                                        [LIMIT_DISK] = "disk"};
    struct err e;

    bool all_work = try_limits(probe, (1U << LIMIT_KINDS) - 1, &e) == 0;
    for (unsigned kind = 0; kind < LIMIT_KINDS; kind++) {
        SCOPED(mem) char *flag = xasprintf("--%s", names[kind]);
        if (all_work || try_limits(probe, 1U << kind, &e) == 0) {
            findings_add(probe->findings, names[kind], FINDING_OK, "%s", flag);
        } else if (strstr(e.msg, flag)) {
            findings_add(probe->findings, names[kind], FINDING_FAILED, "%s", e.msg);
        } else {
            findings_add(probe->findings, names[kind], FINDING_FAILED, "%s: %s", flag, e.msg);
        }
    }
}

bool probe_starts(const struct settings *settings, const struct notifier *notifier,
                  const struct cancel *cancel) {
    SCOPED(trial) struct trial trial = {0};
    struct err ignored;

    return trial_start(&trial, &(struct probe){settings, notifier, cancel}, settings, &ignored) ==
           0;
}

void probe_runtime(const struct settings *settings, const struct notifier *notifier,
                   const struct cancel *cancel, struct findings *findings) {
    struct probe probe = {settings, notifier, cancel, findings};

    if (check_start(&probe)) {
        check_ownership(&probe);
        check_limits(&probe);
    }
}
