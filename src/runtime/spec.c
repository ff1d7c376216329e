#include "runtime/spec.h"

static void limit_code(struct codec *c, struct limit *m) {
    codec_u64(c, &m->value);
    codec_bool(c, &m->required);
}

static void cluster_code(struct codec *c, struct cluster_spec *m) {
    codec_text(c, &m->context);
    codec_text(c, &m->namespace);
    codec_strv(c, &m->pull_secrets);
    codec_text(c, &m->patch);
    codec_text(c, &m->security);
    codec_u64(c, &m->queue_ms);
    codec_u64(c, &m->timeout_ms);
    codec_bool(c, &m->keeps_network);
}

bool spec_code(struct codec *c, struct spec *m) {
    codec_u32(c, &m->version);
    codec_text(c, &m->runtime);
    codec_text(c, &m->image);
    codec_text(c, &m->dockerfile);
    codec_text(c, &m->workspace);
    codec_text(c, &m->kept);
    codec_text(c, &m->project);
    codec_strv(c, &m->hidden);
    codec_bool(c, &m->holds_copy);
    mounts_code(c, &m->mounts);
    codec_text(c, &m->user);
    codec_text(c, &m->git_config);
    limit_code(c, &m->limits.memory_bytes);
    limit_code(c, &m->limits.millicpus);
    limit_code(c, &m->limits.pids);
    limit_code(c, &m->limits.disk_bytes);
    codec_text(c, &m->oci_runtime);
    codec_text(c, &m->gpus);
    codec_text(c, &m->connection.command);
    codec_u64(c, &m->connection.patience_ms);
    codec_u64(c, &m->connection.lease_ms);
    codec_bool(c, &m->connection.leaves_running);
    cluster_code(c, &m->cluster);
    return gate_spec_code(c, &m->gate);
}

bool started_code(struct codec *c, struct started *m) {
    codec_text(c, &m->id);
    codec_text(c, &m->socket_path);
    codec_text(c, &m->runtime);
    codec_text(c, &m->image);
    return codec_text(c, &m->authority);
}

bool notice_code(struct codec *c, struct notice *m) {
    codec_u32(c, &m->kind);
    codec_text(c, &m->text);
    codec_u64(c, &m->done);
    return codec_u64(c, &m->total);
}
