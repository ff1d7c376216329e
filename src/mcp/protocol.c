#include "mcp/protocol.h"

const char *const mcp_stateless_versions[] = {"2026-07-28", NULL};
const char *const mcp_handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                              "2024-11-05", NULL};

const char *mcp_choose_version(const char *const *known, const json_t *offered) {
    for (; *known; known++) {
        for (size_t i = 0; i < MAX(json_array_size(offered), 1); i++) {
            const json_t *version = json_is_array(offered) ? json_array_get(offered, i) : offered;
            if (json_is_string(version) && strcmp(json_string_value(version), *known) == 0) {
                return *known;
            }
        }
    }
    return NULL;
}

json_t *mcp_our_name(void) {
    return json_pack("{s:s, s:s}", "name", "hutch", "version", HUTCH_VERSION);
}
