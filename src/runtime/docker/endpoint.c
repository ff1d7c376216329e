#include "runtime/docker/endpoint.h"

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "image/registry/docker_config.h"

#define DOCKER_SOCKET "/var/run/docker.sock"
#define PODMAN_SOCKET "/podman/podman.sock"

void docker_endpoint_drop(struct docker_endpoint *endpoint) {
    free(endpoint->address);
    free(endpoint->certificates);
    *endpoint = (struct docker_endpoint){0};
}

struct docker_endpoint docker_endpoint_copy(const struct docker_endpoint *endpoint) {
    return (struct docker_endpoint){xstrdup(endpoint->address),
                                    endpoint->certificates ? xstrdup(endpoint->certificates) : NULL,
                                    endpoint->unverified};
}

json_t *docker_endpoint_to_json(const struct docker_endpoint *endpoint) {
    return json_pack("{s:o, s:o, s:b}", "address", json_text_of(endpoint->address), "certificates",
                     json_text_of(endpoint->certificates), "unverified", endpoint->unverified);
}

struct docker_endpoint docker_endpoint_from_json(const json_t *object) {
    return (struct docker_endpoint){
        .address = (char *)json_get_text(object, "address"),
        .certificates = (char *)json_string_value(json_object_get(object, "certificates")),
        .unverified = json_is_true(json_object_get(object, "unverified")),
    };
}

/* A later keeper, which may have to sweep up after this one, runs in another folder. */
static char *absolute(const char *path) {
    SCOPED(mem) char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    return here ? xasprintf("%s/%s", here, path) : xstrdup(path);
}

/* The address goes into messages and notes, so one with a password goes no further. */
static int accept_address(const char *address, const char *certificates, bool unverified,
                          struct docker_endpoint *out, struct err *e) {
    const char *scheme_end = strstr(address, "://");
    const char *rest = scheme_end ? scheme_end + strlen("://") : address;
    const char *at = strrchr(rest, '@');

    if (at && !span_starts(span_of(address), "unix://") && memchr(rest, ':', (size_t)(at - rest))) {
        return err_set(e, -EINVAL,
                       "the Docker engine's address holds a password. Take it out, and use a key");
    }
    out->address = xasprintf("%s%s", scheme_end ? "" : "tcp://", address);
    bool secure = certificates && span_starts(span_of(out->address), "tcp://");
    out->certificates = secure ? absolute(certificates) : NULL;
    out->unverified = secure && unverified;
    return 0;
}

/* As for docker, any value turns a variable on, even "0". */
static int from_variables(const char *address, struct docker_endpoint *out, struct err *e) {
    SCOPED(mem) char *usual = docker_config_folder();
    const char *named = paths_getenv("DOCKER_CERT_PATH");
    bool verified = paths_getenv("DOCKER_TLS_VERIFY");
    bool secure = verified || paths_getenv("DOCKER_TLS");

    return accept_address(address, !secure ? NULL : named ? named : usual, !verified, out, e);
}

static int from_context(const char *name, struct docker_endpoint *out, struct err *e) {
    SCOPED(mem) char *folder = docker_config_folder();
    SCOPED(mem) char *metas = xasprintf("%s/contexts/meta", folder);
    SCOPED(dir) DIR *dir = opendir(metas);

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        SCOPED(mem) char *path = xasprintf("contexts/meta/%s/meta.json", entry->d_name);
        SCOPED(json) json_t *meta = docker_config_load(path);
        const json_t *docker = json_object_get(json_object_get(meta, "Endpoints"), "docker");
        if (strcmp(json_get_text(meta, "Name"), name) != 0 || !*json_get_text(docker, "Host")) {
            continue;
        }
        SCOPED(mem) char *own = xasprintf("%s/contexts/tls/%s/docker", folder, entry->d_name);
        bool unverified = json_is_true(json_object_get(docker, "SkipTLSVerify"));
        bool secure = unverified || access(own, F_OK) == 0 || errno != ENOENT;
        return accept_address(json_get_text(docker, "Host"), secure ? own : NULL, unverified, out,
                              e);
    }
    return err_set(e, -ENOENT, "there is no Docker context \"%s\". See `docker context ls`", name);
}

static bool try_socket(const char *folder, const char *path, struct docker_endpoint *out) {
    SCOPED(mem) char *whole = folder ? xasprintf("%s%s", folder, path) : NULL;

    if (!whole || access(whole, F_OK) < 0) {
        return false;
    }
    *out = (struct docker_endpoint){.address = xasprintf("unix://%s", whole)};
    return true;
}

static bool try_docker(struct docker_endpoint *out) {
    return try_socket("", DOCKER_SOCKET, out) ||
           try_socket(paths_getenv("XDG_RUNTIME_DIR"), "/docker.sock", out);
}

static bool try_podman(struct docker_endpoint *out) {
    return try_socket(paths_getenv("XDG_RUNTIME_DIR"), PODMAN_SOCKET, out) ||
           try_socket("/run", PODMAN_SOCKET, out);
}

int docker_endpoint_find(struct docker_endpoint *out, struct err *e) {
    const char *address = paths_getenv("DOCKER_HOST");
    const char *context = paths_getenv("DOCKER_CONTEXT");
    const char *preferred = paths_getenv("CONTAINER_RUNTIME");

    if (address) {
        return from_variables(address, out, e);
    }
    if (!context && preferred && strcmp(preferred, "podman") == 0 && try_podman(out)) {
        return 0;
    }
    SCOPED(json) json_t *config = docker_config_load("config.json");
    if (!context) {
        context = json_get_text(config, "currentContext");
    }
    if (*context && strcmp(context, "default") != 0) {
        return from_context(context, out, e);
    }
    if (!try_docker(out) && !try_podman(out)) {
        *out = (struct docker_endpoint){.address = xstrdup("unix://" DOCKER_SOCKET)};
    }
    return 0;
}
