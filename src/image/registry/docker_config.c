#include "image/registry/docker_config.h"

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

char *docker_config_folder(void) {
    const char *named = paths_getenv("DOCKER_CONFIG");
    SCOPED(mem) char *home = paths_home();

    return named ? xstrdup(named) : xasprintf("%s/.docker", home);
}

json_t *docker_config_load(const char *name) {
    SCOPED(mem) char *folder = docker_config_folder();
    SCOPED(mem) char *path = xasprintf("%s/%s", folder, name);
    SCOPED(buf) struct buf text = BUF_INIT(4 * MIB);
    json_t *value = NULL;
    struct err ignored;

    if (file_read(AT_FDCWD, path, &text, &ignored) == 0) {
        json_parse(buf_span(&text), &value, &ignored);
    }
    return value;
}
