#include "wire/message.h"

bool guest_setup_code(struct codec *c, struct guest_setup *m) {
    codec_u32(c, &m->version);
    codec_u32(c, &m->uid);
    codec_u32(c, &m->gid);
    codec_text(c, &m->host_path);
    codec_text(c, &m->witness);
    codec_text(c, &m->user);
    codec_text(c, &m->git_config);
    codec_strv(c, &m->own_folders);
    codec_strv(c, &m->host_folders);
    codec_strv(c, &m->mount_points);
    codec_bool(c, &m->writes_to_host);
    codec_u64(c, &m->lease_ms);
    codec_bool(c, &m->pod.is_pod);
    codec_bool(c, &m->pod.is_shut);
    return codec_text(c, &m->pod.api_address);
}

bool guest_info_code(struct codec *c, struct guest_info *m) {
    codec_u32(c, &m->version);
    codec_text(c, &m->shell);
    codec_strv(c, &m->env);
    codec_text(c, &m->workspace);
    codec_text(c, &m->folder);
    return codec_text(c, &m->spills);
}

bool opening_code(struct codec *c, struct opening *m) {
    codec_u32(c, &m->operation);
    codec_u32(c, &m->request_size);
    return codec_text(c, &m->user);
}

bool exec_request_code(struct codec *c, struct exec_request *m) {
    codec_strv(c, &m->argv);
    codec_text(c, &m->command);
    codec_text(c, &m->cwd);
    codec_strv(c, &m->env);
    codec_u64(c, &m->timeout_ms);
    codec_u64(c, &m->spill_after);
    codec_bool(c, &m->has_input);
    codec_bool(c, &m->merge_stderr);
    codec_bool(c, &m->terminal);
    codec_u32(c, &m->rows);
    codec_u32(c, &m->columns);
    return codec_text(c, &m->spill_path);
}

bool exec_reply_code(struct codec *c, struct exec_reply *m) {
    codec_u32(c, &m->status);
    codec_bool(c, &m->timed_out);
    codec_bool(c, &m->killed);
    codec_text(c, &m->exhausted);
    codec_text(c, &m->spill_path);
    codec_bool(c, &m->spill_cut);
    codec_text(c, &m->cwd);
    return codec_strv(c, &m->env);
}

bool control_code(struct codec *c, struct control *m) {
    codec_u32(c, &m->signal);
    codec_u32(c, &m->grace_ms);
    codec_u32(c, &m->rows);
    return codec_u32(c, &m->columns);
}

bool file_request_code(struct codec *c, struct file_request *m) {
    return codec_text(c, &m->path);
}

bool read_request_code(struct codec *c, struct read_request *m) {
    codec_text(c, &m->path);
    codec_u64(c, &m->offset);
    codec_u64(c, &m->length);
    codec_bool(c, &m->by_lines);
    codec_u64(c, &m->skip_lines);
    return codec_u64(c, &m->lines);
}

bool read_reply_code(struct codec *c, struct read_reply *m) {
    codec_u64(c, &m->size);
    codec_bool(c, &m->is_cut);
    codec_bool(c, &m->is_counted);
    return codec_u64(c, &m->total_lines);
}

bool write_request_code(struct codec *c, struct write_request *m) {
    codec_text(c, &m->path);
    codec_bool(c, &m->has_mode);
    codec_u32(c, &m->mode);
    return codec_bool(c, &m->takes_turns);
}

bool stat_request_code(struct codec *c, struct stat_request *m) {
    codec_text(c, &m->path);
    return codec_bool(c, &m->follows);
}

bool remove_request_code(struct codec *c, struct remove_request *m) {
    codec_text(c, &m->path);
    return codec_bool(c, &m->is_recursive);
}

bool put_request_code(struct codec *c, struct put_request *m) {
    codec_text(c, &m->path);
    return codec_text(c, &m->name);
}

bool scan_request_code(struct codec *c, struct scan_request *m) {
    codec_text(c, &m->since);
    codec_text(c, &m->name);
    codec_text(c, &m->obsolete);
    codec_bool(c, &m->is_first);
    codec_strv(c, &m->globs);
    codec_strv(c, &m->paths);
    return codec_strv(c, &m->above);
}

bool edit_request_code(struct codec *c, struct edit_request *m) {
    codec_text(c, &m->path);
    codec_span(c, &m->old_text);
    codec_span(c, &m->new_text);
    codec_bool(c, &m->replace_all);
    return codec_u32(c, &m->manner);
}

bool edit_reply_code(struct codec *c, struct edit_reply *m) {
    codec_u64(c, &m->count);
    return codec_u64(c, &m->first_line);
}

bool search_request_code(struct codec *c, struct search_request *m) {
    codec_text(c, &m->path);
    codec_text(c, &m->regex);
    codec_text(c, &m->glob);
    codec_u32(c, &m->entries_max);
    codec_u32(c, &m->text_max);
    codec_u32(c, &m->flags);
    codec_strv(c, &m->excluded);
    return codec_u64(c, &m->timeout_ms);
}

bool search_reply_code(struct codec *c, struct search_reply *m) {
    codec_span(c, &m->entries);
    codec_bool(c, &m->is_unfinished);
    return codec_u64(c, &m->unreadable);
}

bool entry_code(struct codec *c, struct entry *m) {
    codec_text(c, &m->path);
    codec_u32(c, &m->kind);
    codec_u64(c, &m->number);
    codec_span(c, &m->text);
    codec_bool(c, &m->cut_before);
    codec_bool(c, &m->cut_after);
    codec_u32(c, &m->final_kind);
    codec_u32(c, &m->mode);
    codec_u64(c, &m->modified_s);
    return codec_u32(c, &m->modified_ns);
}

static bool ending_code(struct codec *c, uint32_t *number, const char **msg) {
    codec_u32(c, number);
    return codec_text(c, msg);
}

void ending_encode(struct buf *out, const struct err *failure) {
    if (failure) {
        ending_code(ENCODE_TO(out), &(uint32_t){(uint32_t)-failure->code},
                    &(const char *){failure->msg});
    }
}

int ending_decode(struct span body, struct err *e) {
    enum {
        ERRNO_MAX = 4095
    };
    uint32_t number = 0;
    const char *msg = NULL;

    if (body.len == 0) {
        return 0;
    }
    if (!ending_code(DECODE_FROM(body), &number, &msg) || number == 0 || number > ERRNO_MAX) {
        return err_set(e, -EPROTO, "the sandbox sent a malformed error");
    }
    return err_set(e, -(int)number, "%s", msg);
}
