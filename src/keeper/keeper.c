#include "keeper/keeper.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/signals.h"
#include "base/socket.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "keeper/hub.h"
#include "wire/channel.h"

struct keeper {
    struct channel lease;
    struct buf greeting; /* the spec points into it */
    struct spec spec;
    struct claim claim;
    struct instance *instance;
    struct lookout lookout;
    struct gate *gate;
    struct strv added_rules;
};

static void pass_notice(void *lease, const struct notice *notice) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct notice copy = *notice;

    if (notice_code(ENCODE_TO(&body), &copy)) {
        channel_send(lease, FRAME_NOTICE, buf_span(&body));
    }
}

static int read_spec(struct keeper *keeper, struct err *e) {
    struct frame frame;
    int r;

    while ((r = channel_next(&keeper->lease, &frame)) == -EAGAIN &&
           (r = channel_fill(&keeper->lease)) == 0) {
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

/* Each operation and connection takes a descriptor. The sandbox has started, and keeps the limit it
 * had. */
static void raise_file_limit(void) {
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int keep(struct keeper *keeper, int signals_fd, struct err *e) {
    const struct spec *spec = &keeper->spec;
    struct claim *claim = &keeper->claim;
    /* The client says nothing after its greeting, so a readable lease is a closed one. */
    struct launch launch = {spec, claim, &(struct notifier){pass_notice, &keeper->lease},
                            &(struct cancel){keeper->lease.fd, CLOCK_NEVER}};

    if (read_spec(keeper, e) < 0 || gate_new(&spec->gate, launch.notifier, &keeper->gate, e) < 0 ||
        claim_take(claim, e) < 0) {
        return e->code;
    }
    runtime_sweep(claim);
    lookout_start(&keeper->lookout, spec);
    SCOPED(fd) int listener = socket_listen_unix(claim->socket_path, e);
    if (listener < 0 || runtime_start(&launch, &keeper->instance, e) < 0) {
        return e->code;
    }
    raise_file_limit();
    if (spec->gate.secret_count > 0) {
        prctl(PR_SET_DUMPABLE, 0); /* a core file would hold them */
    }

    SCOPED(mem) char *witness = find_witness(spec->holds_copy ? "" : spec->project);
    SCOPED(strv) struct strv own_folders = mounts_own_targets(&spec->mounts);
    SCOPED(strv) struct strv host_folders = mounts_host_targets(&spec->mounts);
    struct hub_config config = {
        .instance = keeper->instance,
        .lease = &keeper->lease,
        .lookout = &keeper->lookout,
        .gate = keeper->gate,
        .added_rules = &keeper->added_rules,
        .listener = listener,
        .signals = signals_fd,
        .setup = {WIRE_VERSION, geteuid(), getegid(), spec->project, witness, spec->user,
                  spec->git_config, own_folders, host_folders,
                  mounts_have(&spec->mounts, MOUNT_SHARED)},
        .started = {claim->id, claim->socket_path, keeper->instance->runtime->name,
                    keeper->instance->image, gate_authority(keeper->gate)},
    };
    return hub_run(&config, e);
}

static void pass_record(void *lease, const struct gate_record *record) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    struct gate_record copy = *record;

    gate_record_code(ENCODE_TO(&body), &copy);
    channel_send(lease, FRAME_GATE, buf_span(&body));
}

static void pass_last_notices(struct keeper *keeper) {
    struct watcher watcher = {.tell = pass_record, .context = &keeper->lease};
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    while (lookout_next_notice(&keeper->lookout, &body)) {
        channel_send(&keeper->lease, FRAME_NOTICE, buf_span(&body));
    }
    if (keeper->gate) {
        gate_watch(keeper->gate, &watcher);
        gate_unwatch(keeper->gate, &watcher);
    }
    /* So that a sandbox cannot shed a rule by dying, and being replaced. */
    for (size_t i = 0; i < keeper->added_rules.count; i++) {
        pass_record(&keeper->lease,
                    &(struct gate_record){GATE_RULED, .cure = keeper->added_rules.items[i]});
    }
}

int keeper_main(int lease_fd) {
    struct keeper keeper = {
        .lease = CHANNEL_INIT(lease_fd), .greeting = BUF_INIT(FRAME_BODY_MAX), .claim = CLAIM_INIT};
    struct err e;

    prctl(PR_SET_NAME, "hutch"); /* and not "exe", after the link that it was started by */
    fcntl(lease_fd, F_SETFD, FD_CLOEXEC);
    int r = keep(&keeper, signals_watch_endings(), &e);
    bool all_gone = !keeper.instance || keeper.instance->runtime->destroy(keeper.instance);
    lookout_sandbox_ended(&keeper.lookout);
    claim_release(&keeper.claim, all_gone);
    if (r < 0) {
        channel_end(&keeper.lease, &e);
    }
    pass_last_notices(&keeper);
    gate_free(keeper.gate);
    strv_drop(&keeper.added_rules);
    lookout_drop(&keeper.lookout);
    channel_drop(&keeper.lease);
    mounts_drop(&keeper.spec.mounts);
    strv_drop(&keeper.spec.gate.rules);
    buf_drop(&keeper.greeting);
    return r < 0;
}
