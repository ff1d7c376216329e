#include "keeper/keeper.h"

#include <sys/prctl.h>

#include "base/process.h"
#include "base/signals.h"
#include "base/socket.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "keeper/hub.h"
#include "workspace/post.h"
#include "workspace/workspace.h"

struct keeper {
    struct leases leases;
    int post;            /* held while it runs a workspace */
    struct buf greeting; /* the spec points into it */
    struct spec spec;
    struct claim claim;
    struct instance *instance;
    struct lookout lookout;
    struct gate *gate;
    struct strv added_rules;
};

static void pass_notice(void *leases, const struct notice *notice) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct notice copy = *notice;

    if (notice_code(ENCODE_TO(&body), &copy)) {
        leases_send(leases, FRAME_NOTICE, buf_span(&body));
    }
}

static int read_spec(struct keeper *keeper, struct channel *lease, struct err *e) {
    struct frame frame;
    int r;

    while ((r = channel_next(lease, &frame)) == -EAGAIN && (r = channel_fill(lease)) == 0) {
    }
    if (r < 0 || frame.type != FRAME_HELLO || !buf_add(&keeper->greeting, frame.body) ||
        !spec_code(DECODE_FROM(buf_span(&keeper->greeting)), &keeper->spec) ||
        keeper->spec.version != WIRE_VERSION) {
        return err_set(e, -EPROTO, "the keeper did not understand its client");
    }
    return 0;
}

/* Any name in the project will do; the caller frees it. */
static char *find_witness(const char *project) {
    SCOPED(dir) DIR *dir = opendir(project);
    const struct dirent *entry = dir ? dir_next(dir) : NULL;

    return xstrdup(entry ? entry->d_name : "");
}

/* Returns the listener. */
static int start(struct keeper *keeper, struct channel *lease, struct err *e) {
    const struct spec *spec = &keeper->spec;
    struct claim *claim = &keeper->claim;
    /* The client says nothing until it is greeted, so a readable lease is a closed one. */
    struct launch launch = {spec, claim, &(struct notifier){pass_notice, &keeper->leases},
                            &(struct cancel){lease->fd, CLOCK_NEVER}};

    if (read_spec(keeper, lease, e) < 0 ||
        (*spec->workspace && (keeper->post = post_take(spec->workspace, launch.cancel, e)) < 0) ||
        gate_new(&spec->gate, launch.notifier, &keeper->gate, e) < 0 || claim_take(claim, e) < 0) {
        return e->code;
    }
    runtime_sweep(claim);
    lookout_start(&keeper->lookout, spec);
    SCOPED(fd) int listener = socket_listen_unix(claim->socket_path, e);
    if (listener < 0 || runtime_start(&launch, &keeper->instance, e) < 0 ||
        (*spec->workspace && post_announce(keeper->post, claim->socket_path, e) < 0)) {
        return e->code;
    }
    /* It may outlive its client by weeks, and must not keep that one's folder in use. */
    if (*spec->workspace && chdir("/") < 0) {
        return err_sys(e, "enter /");
    }
    /* Each operation and connection takes one. The sandbox has started, and keeps the limit it had.
     */
    process_raise_file_limit(UINT64_MAX);
    if (spec->gate.secret_count > 0) {
        prctl(PR_SET_DUMPABLE, 0); /* a core file would hold them */
    }
    return fd_take(&listener);
}

static int keep(struct keeper *keeper, int lease_fd, int signals_fd, struct err *e) {
    const struct spec *spec = &keeper->spec;
    const struct claim *claim = &keeper->claim;
    SCOPED(fd) int listener = start(keeper, leases_add_first(&keeper->leases, lease_fd), e);

    if (listener < 0) {
        return listener;
    }
    keeper->leases.admits = !*spec->workspace;
    SCOPED(mem) char *witness = find_witness(spec->holds_copy ? "" : spec->project);
    SCOPED(strv) struct strv own_folders = mounts_own_targets(&spec->mounts);
    SCOPED(strv) struct strv host_folders = mounts_host_targets(&spec->mounts);
    SCOPED(strv)
    struct strv mount_points = keeper->instance->mounts_follow_links
                                   ? mounts_all_targets(&spec->mounts)
                                   : (struct strv){0};
    struct hub_config config = {
        .instance = keeper->instance,
        .leases = &keeper->leases,
        .lookout = &keeper->lookout,
        .gate = keeper->gate,
        .added_rules = &keeper->added_rules,
        .listener = listener,
        .signals = signals_fd,
        .is_kept = *spec->workspace,
        .setup = {WIRE_VERSION, geteuid(), getegid(), spec->project, witness, spec->user,
                  spec->git_config, own_folders, host_folders, mount_points,
                  mounts_have(&spec->mounts, MOUNT_SHARED), keeper->instance->lease_ms,
                  keeper->instance->pod},
        .started = {claim->id, claim->socket_path, keeper->instance->runtime->name,
                    keeper->instance->image, gate_authority(keeper->gate)},
    };
    return hub_run(&config, e);
}

static void pass_record(void *leases, const struct gate_record *record) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct gate_record copy = *record;

    gate_record_code(ENCODE_TO(&body), &copy);
    leases_send(leases, FRAME_GATE, buf_span(&body));
}

static void say_last_words(struct keeper *keeper, const struct err *failure) {
    struct watcher watcher = {.tell = pass_record, .context = &keeper->leases};
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    if (failure) {
        ending_encode(&body, failure);
        leases_send(&keeper->leases, FRAME_END, buf_span(&body));
    }
    while (lookout_next_notice(&keeper->lookout, &body)) {
        leases_send(&keeper->leases, FRAME_NOTICE, buf_span(&body));
    }
    if (keeper->gate) {
        gate_watch(keeper->gate, &watcher);
        gate_unwatch(keeper->gate, &watcher);
    }
    /* So that a sandbox cannot shed a rule by dying, and being replaced. */
    for (size_t i = 0; i < keeper->added_rules.count; i++) {
        pass_record(&keeper->leases,
                    &(struct gate_record){GATE_RULED, .cure = keeper->added_rules.items[i]});
    }
}

int keeper_main(int lease_fd) {
    struct keeper keeper = {.post = -1, .greeting = BUF_INIT(FRAME_BODY_MAX), .claim = CLAIM_INIT};
    struct err e;

    keeper.leases = (struct leases){&keeper.spec.gate, &keeper.added_rules, &keeper.lookout};
    prctl(PR_SET_NAME, "hutch"); /* and not "exe", after the link that it was started by */
    fcntl(lease_fd, F_SETFD, FD_CLOEXEC);
    int r = keep(&keeper, lease_fd, signals_watch_endings(), &e);
    bool all_gone = !keeper.instance || keeper.instance->runtime->destroy(keeper.instance);
    lookout_sandbox_ended(&keeper.lookout);
    claim_release(&keeper.claim, all_gone);
    say_last_words(&keeper, r < 0 ? &e : NULL);
    gate_free(keeper.gate);
    if (keeper.post >= 0) {
        fd_drop(&keeper.post);
        workspace_tidy(keeper.spec.workspace); /* its client may have been killed while making it */
    }
    strv_drop(&keeper.added_rules);
    lookout_drop(&keeper.lookout);
    leases_drop(&keeper.leases);
    mounts_drop(&keeper.spec.mounts);
    strv_drop(&keeper.spec.hidden);
    strv_drop(&keeper.spec.cluster.pull_secrets);
    strv_drop(&keeper.spec.gate.rules);
    buf_drop(&keeper.greeting);
    return r < 0;
}
