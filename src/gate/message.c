#include "gate/message.h"

bool gate_command_code(struct codec *c, struct gate_command *m) {
    codec_u32(c, &m->verb);
    codec_text(c, &m->text);
    return codec_u32(c, &m->number);
}

bool gate_record_code(struct codec *c, struct gate_record *m) {
    codec_u32(c, &m->outcome);
    codec_text(c, &m->host);
    codec_u32(c, &m->port);
    codec_text(c, &m->reason);
    codec_text(c, &m->cure);
    codec_u64(c, &m->count);
    codec_u64(c, &m->sent_bytes);
    codec_u64(c, &m->received_bytes);
    return codec_u64(c, &m->last_time_s);
}

bool gate_status_code(struct codec *c, struct gate_status *m) {
    codec_text(c, &m->folder);
    codec_u32(c, &m->mode);
    return codec_strv(c, &m->ports);
}
