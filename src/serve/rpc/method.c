#include "serve/rpc/method.h"

#include "base/text.h"
#include "core/mem.h"
#include "serve/rpc/framing.h"

#define SECONDS_MAX 1e9

static const struct rpc_method *const methods[] = {
    &rpc_create, &rpc_attach,     &rpc_detach,       &rpc_destroy,     &rpc_exec,     &rpc_read,
    &rpc_write,  &rpc_edit,       &rpc_stat,         &rpc_realpath,    &rpc_list,     &rpc_glob,
    &rpc_grep,   &rpc_mkdir,      &rpc_remove,       &rpc_upload,      &rpc_download, &rpc_publish,
    &rpc_allow,  &rpc_allow_only, &rpc_image_config, &rpc_network_log, NULL,
};

static const struct rpc_parameter sandbox_parameter = {"sandbox", RPC_TEXT};

static bool is_text(const json_t *value) {
    SCOPED(mem) char *text = rpc_name_from_json(value);
    return text != NULL;
}

static bool are_texts(const json_t *list) {
    size_t i = 0;

    while (is_text(json_array_get(list, i))) {
        i++;
    }
    return json_is_array(list) && i == json_array_size(list);
}

/* What it should have been, or NULL. */
static const char *misfit(enum rpc_type type, const json_t *value) {
    double seconds = json_number_value(value);

    switch (type) {
    case RPC_TEXT:
        return is_text(value) ? NULL : "a string with no NUL";
    case RPC_PATH:
        return is_text(value) && json_string_length(value) > 0 ? NULL : "a path with no NUL";
    case RPC_BOOLEAN:
        return json_is_boolean(value) ? NULL : "true or false";
    case RPC_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0 ? NULL
                                                                        : "an integer from 0 up";
    case RPC_SECONDS:
        return seconds > 0 && seconds <= SECONDS_MAX ? NULL : "a number of seconds above 0";
    case RPC_TEXTS:
        return are_texts(value) ? NULL : "a list of strings with no NUL";
    case RPC_OBJECT:
        return json_is_object(value) ? NULL : "an object";
    }
    abort();
}

static int check_parameter(const struct rpc_method *method, const char *name, const json_t *value,
                           struct err *e) {
    const struct rpc_parameter *found = strcmp(name, "sandbox") == 0 ? &sandbox_parameter : NULL;
    struct nearest nearest = {.word = name};

    for (size_t i = 0; !found && i < COUNT(method->parameters) && method->parameters[i].name; i++) {
        found = strcmp(name, method->parameters[i].name) == 0 ? &method->parameters[i] : NULL;
    }
    if (found) {
        const char *wanted = misfit(found->type, value);
        return wanted ? err_set(e, RPC_USAGE, "%s: \"%s\" must be %s", method->name, name, wanted)
                      : 0;
    }
    for (size_t i = 0; i < COUNT(method->parameters) && method->parameters[i].name; i++) {
        nearest_offer(&nearest, method->parameters[i].name);
    }
    return err_set(e, RPC_USAGE, "%s has no parameter \"%.60s\"%s%s", method->name, name,
                   nearest.best ? ". The nearest is " : "", nearest.best ? nearest.best : "");
}

static int check_params(const struct rpc_method *method, json_t *params, struct err *e) {
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe(params, next, name, value) {
        if (json_is_null(value)) {
            json_object_del(params, name);
        } else if (check_parameter(method, name, value, e) < 0) {
            return e->code;
        }
    }
    for (size_t i = 0; i < COUNT(method->parameters); i++) {
        const struct rpc_parameter *parameter = &method->parameters[i];
        if (parameter->required && !json_object_get(params, parameter->name)) {
            return err_set(e, RPC_USAGE, "%s needs \"%s\"", method->name, parameter->name);
        }
    }
    return 0;
}

int rpc_method_find(const char *name, json_t *params, const struct rpc_method **out,
                    struct err *e) {
    if (!json_is_object(params)) {
        return err_set(e, RPC_USAGE, "\"params\" must be an object");
    }
    for (size_t i = 0; methods[i]; i++) {
        if (strcmp(name, methods[i]->name) == 0) {
            *out = methods[i];
            return check_params(methods[i], params, e);
        }
    }
    return err_set(e, RPC_USAGE, "hutch " HUTCH_VERSION " has no method \"%.60s\"", name);
}
