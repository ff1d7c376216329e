#include "base/paths.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/mem.h"

const char *paths_getenv(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *paths_home(void) {
    const char *home = paths_getenv("HOME");
    struct passwd entry, *user = NULL;
    char strings[16 * KIB];

    if (!home) {
        getpwuid_r(getuid(), &entry, strings, sizeof strings, &user);
    }
    return xstrdup(home ? home : user ? user->pw_dir : "/nonexistent");
}

bool paths_holds_home(const char *path) {
    SCOPED(mem) char *home = paths_home();
    SCOPED(mem) char *real_home = realpath(home, NULL);

    return path_within(real_home ? real_home : "/", path);
}

/* The XDG specification has a relative path ignored. */
static const char *xdg_folder(const char *name) {
    const char *value = getenv(name);
    return value && *value == '/' ? value : NULL;
}

static char *own_folder(const char *variable, const char *in_home) {
    const char *own = paths_getenv("HUTCH_HOME");
    const char *xdg = xdg_folder(variable);

    if (own || xdg) {
        return own ? xstrdup(own) : xasprintf("%s/hutch", xdg);
    }
    SCOPED(mem) char *home = paths_home();
    return xasprintf("%s/%s/hutch", home, in_home);
}

char *paths_config(void) {
    return own_folder("XDG_CONFIG_HOME", ".config");
}

char *paths_data(void) {
    return own_folder("XDG_DATA_HOME", ".local/share");
}

char *paths_store(void) {
    SCOPED(mem) char *data = paths_data();
    return xasprintf("%s/conversations", data);
}

char *paths_workspaces(void) {
    SCOPED(mem) char *data = paths_data();
    SCOPED(mem) char *cwd = *data == '/' ? NULL : getcwd(NULL, 0);

    return xasprintf("%s%s%s/workspaces", cwd ? cwd : "", cwd ? "/" : "", data);
}

char *paths_scratch(void) {
    SCOPED(mem) char *data = paths_data();
    return xasprintf("%s/scratch", data);
}

static char *runtime_folder(void) {
    const char *xdg = xdg_folder("XDG_RUNTIME_DIR");
    struct stat st;

    /* After su, the variable still names the other user's folder. */
    bool use_xdg = xdg && stat(xdg, &st) == 0 && st.st_uid == geteuid();
    return use_xdg ? xasprintf("%s/hutch", xdg) : xasprintf("/tmp/hutch-%u", geteuid());
}

void paths_own(struct strv *out) {
    strv_push(out, paths_config());
    strv_push(out, paths_data());
    strv_push(out, runtime_folder());
}

bool paths_is_own(const char *real) {
    SCOPED(strv) struct strv folders = {0};

    paths_own(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(mem) char *folder = realpath(folders.items[i], NULL);
        if (folder && path_within(real, folder)) {
            return true;
        }
    }
    return false;
}

int paths_runtime(char **out, struct err *e) {
    SCOPED(mem) char *path = runtime_folder();
    struct stat st;

    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &st) < 0) {
        return err_sys(e, "make the folder %s", path);
    }
    if (!S_ISDIR(st.st_mode) || st.st_uid != geteuid() || (st.st_mode & 077) != 0) {
        return err_set(e, -EPERM,
                       "%s is not a folder private to you. Remove it, or point XDG_RUNTIME_DIR at "
                       "a folder of your own",
                       path);
    }
    *out = mem_take(&path);
    return 0;
}
