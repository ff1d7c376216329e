#include "runtime/lease.h"

bool joining_code(struct codec *c, struct joining *m) {
    codec_text(c, &m->dialect);
    codec_bool(c, &m->wish.names_mode);
    codec_bool(c, &m->wish.names_proxy);
    return gate_spec_code(c, &m->wish.gate);
}
