/*
 * The root that needs no download: the host's system folders, each under an overlay.
 */

#include "base/paths.h"
#include "core/file.h"
#include "core/mem.h"
#include "runtime/native/root_private.h"

#define LAYERS STORAGE "/layers"

static const char *const system_folders[] = {"/usr", "/opt",   "/bin",   "/sbin",
                                             "/lib", "/lib32", "/lib64", "/libx32"};

/* What programs need of /etc. It is a list of what is known to be harmless: no accounts, keys,
 * registry logins or network settings. */
/* clang-format off */
static const char *const etc_paths[] = {
    "alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version",
    "lsb-release", "localtime", "timezone", "locale.alias", "mime.types", "magic", "protocols",
    "services", "shells", "terminfo", "inputrc", "fonts", "groff", "manpath.config", "vim",
    "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies",
    "pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
    "perl", "maven/m2.conf", "maven/logging", "php", "R", "texmf", "matplotlibrc",
};
/* clang-format on */
static const char *const etc_prefixes[] = {"python3", "java", "ImageMagick-"};

static void add_default_link(struct plan *plan, const char *path, char *target) {
    root_add_default(plan, path, (struct step){STEP_LINK, .source = target});
}

static void add_default_file(struct plan *plan, const char *path, const char *text) {
    root_add_default(plan, path, (struct step){STEP_FILE, .content = span_of(text), .mode = 0644});
}

static void add_defaults(struct plan *plan) {
    static const char *const plain[] = {"/home", "/run", "/mnt", "/var"};

    add_default_file(plan, "/etc/passwd",
                     "root:x:0:0:root:/root:/bin/sh\n"
                     "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n");
    add_default_file(plan, "/etc/group", "root:x:0:\nnogroup:x:65534:\n");
    add_default_file(plan, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    root_add_default(plan, "/tmp", (struct step){STEP_FOLDER, .mode = 01777});
    for (size_t i = 0; i < COUNT(plain); i++) {
        root_add_default(plan, plain[i], (struct step){STEP_FOLDER, .mode = 0755});
    }
    root_add_default(plan, "/var/tmp", (struct step){STEP_FOLDER, .mode = 01777});
    add_default_link(plan, "/var/run", "../run");
}

static void add_system_folder(struct plan *plan, const struct root *root, const char *path) {
    char target[PATH_MAX] = "";

    if (readlink(path, target, sizeof target - 1) > 0) {
        add_default_link(plan, path, target);
    } else if (access(path, F_OK) == 0) {
        SCOPED(mem) char *upper = xasprintf(LAYERS "%s", path);
        SCOPED(mem) char *work = xasprintf(LAYERS "%s.work", path);
        SCOPED(mem) char *options = root_overlay_options(root, path, upper, work);
        root_add_own_folder(plan, upper);
        root_add_own_folder(plan, work);
        plan_add_place(plan, ROOT, path, true);
        plan_add(plan, ROOT, path,
                 (struct step){STEP_OVERLAY, .source = (char *)path, .options = options});
    }
}

static void add_from_etc(struct plan *plan, const char *name) {
    SCOPED(mem) char *path = xasprintf("/etc/%s", name);

    root_add_bind(plan, path, ROOT "/etc", path_within(path, "/etc"), MOUNT_READ_ONLY);
}

static void add_etc(struct plan *plan) {
    SCOPED(dir) DIR *dir = opendir("/etc");

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        for (size_t i = 0; i < COUNT(etc_prefixes); i++) {
            if (span_starts(span_of(entry->d_name), etc_prefixes[i])) {
                add_from_etc(plan, entry->d_name);
            }
        }
    }
    for (size_t i = 0; i < COUNT(etc_paths); i++) {
        add_from_etc(plan, etc_paths[i]);
    }
}

bool root_host_shows(const char *path) {
    for (size_t i = 0; i < COUNT(system_folders); i++) {
        const char *rest = path_within(path, system_folders[i]);
        if (rest && *rest) {
            return true;
        }
    }
    return false;
}

/* Some machines keep homes under /opt or /usr/home. */
static void hide_user_folders(struct plan *plan) {
    SCOPED(strv) struct strv folders = {0};

    paths_own(&folders);
    strv_push(&folders, paths_home());
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(mem) char *real = realpath(folders.items[i], NULL);
        /* The "home" of a system account is a folder of programs. */
        if (real && root_host_shows(real) && !span_ends(span_of(real), "bin")) {
            plan_add_way(plan, ROOT, "", real, STEP_PLACE);
            plan_add_place(plan, ROOT, real, true);
            plan_add(plan, ROOT, real,
                     (struct step){STEP_MOUNT, .source = "tmpfs", .flags = SPECIAL,
                                   .options = "mode=755,size=64k"});
        }
    }
}

void root_add_host(struct plan *plan, const struct root *root) {
    add_defaults(plan);
    plan_add(plan, "", ROOT, (struct step){STEP_BIND, .source = WRITTEN, .flags = MOUNT_WRITABLE});
    root_add_own_folder(plan, LAYERS);
    for (size_t i = 0; i < COUNT(system_folders); i++) {
        add_system_folder(plan, root, system_folders[i]);
    }
    hide_user_folders(plan);
    add_etc(plan);
}
