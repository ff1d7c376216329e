#include "gate/spec.h"

static bool secrets_code(struct codec *c, struct gate_spec *m) {
    if (!codec_u32(c, &m->secret_count) || m->secret_count > GATE_SECRETS_MAX) {
        return false;
    }
    for (struct secret_spec *secret = m->secrets; secret < m->secrets + m->secret_count; secret++) {
        codec_text(c, &secret->name);
        codec_text(c, &secret->placeholder);
        codec_text(c, &secret->value);
        codec_text(c, &secret->hosts);
    }
    return true;
}

static bool ports_code(struct codec *c, struct gate_spec *m) {
    if (!codec_u32(c, &m->port_count) || m->port_count > GATE_PORTS_MAX) {
        return false;
    }
    for (struct port_spec *port = m->ports; port < m->ports + m->port_count; port++) {
        codec_u32(c, &port->host_port);
        codec_u32(c, &port->port);
    }
    return true;
}

bool gate_spec_code(struct codec *c, struct gate_spec *m) {
    codec_u32(c, &m->mode);
    codec_bool(c, &m->is_setting_up);
    codec_text(c, &m->folder);
    codec_strv(c, &m->rules);
    codec_text(c, &m->proxy.http);
    codec_text(c, &m->proxy.https);
    codec_text(c, &m->proxy.bypass);
    codec_text(c, &m->ca_file);
    return secrets_code(c, m) && ports_code(c, m) && !c->failed;
}
