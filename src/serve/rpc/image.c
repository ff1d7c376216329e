#include "runtime/runtime.h"
#include "serve/rpc/method.h"

static int image_config(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(json) json_t *config = NULL;

    if (runtime_inspect(&call->sandbox.started, &call->cancel, &config, e) < 0) {
        return e->code;
    }
    const json_t *given = json_object_get(config, "Entrypoint");
    json_t *entrypoint = json_array();
    for (size_t i = 0; json_is_string(json_array_get(given, i)); i++) {
        json_array_append(entrypoint, json_array_get(given, i));
    }
    /* clang-format off */
    json_object_update_new(result, json_pack("{s:s, s:s, s:o}",
        "user", json_get_text(config, "User"),
        "workdir", json_get_text(config, "WorkingDir"),
        "entrypoint", entrypoint));
    /* clang-format on */
    return 0;
}

const struct rpc_method rpc_image_config = {"image_config", image_config};
