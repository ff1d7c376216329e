#include "guest/account.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "guest/bounds.h"

#define USER_NAME "hutch"

#define UID_MAP "/proc/self/uid_map"
#define GID_MAP "/proc/self/gid_map"
#define GROUPS_MAX 256
#define UNMAPPED UINT32_MAX

/* Each line of a map reads "FIRST-INSIDE FIRST-OUTSIDE COUNT". With no map, ids are as they seem.
 */
static uint32_t translate(const char *map_path, uint32_t id, bool inwards) {
    SCOPED(buf) struct buf map = BUF_INIT(64 * KIB);
    struct err ignored;

    file_read(AT_FDCWD, map_path, &map, &ignored);
    for (char *next = map.ptr; next && *next; next += strspn(next, "\n")) {
        unsigned long first[2];
        first[0] = strtoul(next, &next, 10);
        first[1] = strtoul(next, &next, 10);
        unsigned long count = strtoul(next, &next, 10);
        if (count == 0) {
            break;
        }
        if (id >= first[inwards] && id - first[inwards] < count) {
            return (uint32_t)(first[!inwards] + (id - first[inwards]));
        }
    }
    return map.len > 0 ? UNMAPPED : id;
}

/* A rootless engine shows the host's user under another number, usually 0. */
static uint32_t id_inside(const char *map_path, uint32_t outside) {
    uint32_t inside = translate(map_path, outside, true);
    return inside == UNMAPPED ? outside : inside;
}

static int parse_group(const char *text, gid_t *out, struct err *e) {
    const struct group *named = getgrnam(text);
    uint64_t number = named ? named->gr_gid : 0;

    if (!named && (!span_number(span_of(text), 10, &number) || number >= UNMAPPED)) {
        return err_set(e, -ENOENT, "the image has no group \"%s\"; give --user a number", text);
    }
    *out = (gid_t)number;
    return 0;
}

static int parse_user(const char *text, struct identity *out, struct err *e) {
    SCOPED(mem) char *name = xmemdup(text, strcspn(text, ":"));
    const char *group = strchr(text, ':');
    const struct passwd *known = getpwnam(name);
    uint64_t number = known ? known->pw_uid : 0;

    if (!known && strcmp(name, "root") != 0 &&
        (!span_number(span_of(name), 10, &number) || number >= UNMAPPED)) {
        return err_set(e, -ENOENT, "the image has no user \"%s\"; give --user a number", name);
    }
    known = getpwuid((uid_t)number);
    *out = (struct identity){(uid_t)number, known ? known->pw_gid : (gid_t)number};
    return group ? parse_group(group + 1, &out->gid, e) : 0;
}

static int choose_ids(const struct guest_setup *setup, struct identity *out, struct err *e) {
    struct identity host = {id_inside(UID_MAP, setup->uid), id_inside(GID_MAP, setup->gid)};
    struct identity asked = host;

    if (*setup->user && parse_user(setup->user, &asked, e) < 0) {
        return e->code;
    }
    if (asked.uid == host.uid && !strchr(setup->user, ':')) {
        asked.gid = host.gid;
    }
    bool exists = translate(UID_MAP, asked.uid, false) != UNMAPPED &&
                  translate(GID_MAP, asked.gid, false) != UNMAPPED;
    /* The real root would leave its files in the user's folders. */
    if (asked.uid == 0 && host.uid != 0 && (setup->writes_to_host || !exists)) {
        asked = host;
        asked.plays_root = true;
    } else if (!exists) {
        return err_set(e, -EINVAL,
                       "user %u:%u cannot exist in a sandbox that is made without root; leave out "
                       "--user, or use --user root",
                       asked.uid, asked.gid);
    }
    *out = asked;
    return 0;
}

static int append_record(const struct guest_setup *setup, const char *path, const char *record,
                         struct err *e) {
    SCOPED(buf) struct buf present = BUF_INIT(16 * MIB);

    file_read(AT_FDCWD, path, &present, e);
    bool whole_lines = present.len == 0 || span_ends(buf_span(&present), "\n");
    SCOPED(mem) char *line = xasprintf("%s%s\n", whole_lines ? "" : "\n", record);
    if (!bounds_may_change(setup, path)) {
        return 0;
    }
    if (file_make_parents(path, 0755, e) < 0) {
        return e->code;
    }
    return file_write(AT_FDCWD, path, O_CREAT | O_APPEND, span_of(line), e);
}

static int add_user(const struct guest_setup *setup, struct identity *user, const char *shell,
                    struct err *e) {
    const struct passwd *known = getpwuid(user->uid);

    if (known) {
        /* A system account's "home" is a place such as /usr/sbin, which must not change hands. */
        bool has_home = user->uid == 0 || span_starts(span_of(known->pw_dir), "/home/");
        user->name = xstrdup(known->pw_name);
        user->home = has_home ? xstrdup(known->pw_dir) : GUEST_HOME;
        return 0;
    }
    user->name = user->uid == 0 ? "root" : USER_NAME;
    user->home = user->uid == 0 ? "/root" : GUEST_HOME;
    SCOPED(mem)
    char *record = xasprintf("%s:x:%u:%u::%s:%s", user->name, user->uid, user->gid, user->home,
                             shell ? shell : "");
    return append_record(setup, "/etc/passwd", record, e);
}

static int add_group(const struct guest_setup *setup, const struct identity *user, struct err *e) {
    if (getgrgid(user->gid)) {
        return 0;
    }
    SCOPED(mem) char *record = xasprintf("%s:x:%u:", user->gid ? USER_NAME : "root", user->gid);
    return append_record(setup, "/etc/group", record, e);
}

/* libc would wait on one for ever, and it holds nothing to lose. */
static int remove_fifo(const struct guest_setup *setup, const char *path, struct err *e) {
    struct stat st;

    if (stat(path, &st) < 0 || !S_ISFIFO(st.st_mode) ||
        (bounds_may_replace(setup, path) && unlink(path) == 0)) {
        return 0;
    }
    return err_set(e, -EINVAL, "set up the sandbox's user: %s is a FIFO", path);
}

/* It can be nobody else, and can write no account. Its home is a volume. */
static int stay_as_started(const char *text, struct identity *out, struct err *e) {
    struct identity asked = {getuid()};

    if (*text && parse_user(text, &asked, e) < 0) {
        return e->code;
    }
    if (asked.uid != getuid()) {
        return err_set(e, -EPERM,
                       "this sandbox is allowed no root, and so cannot become %s. Give --user a "
                       "number other than 0",
                       text);
    }
    const struct passwd *known = getpwuid(getuid());
    *out = (struct identity){getuid(), getgid(), known ? xstrdup(known->pw_name) : USER_NAME,
                             GUEST_HOME};
    return 0;
}

int account_create(const struct guest_setup *setup, const char *shell, struct identity *out,
                   struct err *e) {
    struct identity user = {0};

    if (setup->pod.is_pod && identity_is_fixed()) {
        return stay_as_started(setup->user, out, e);
    }
    if (remove_fifo(setup, "/etc/passwd", e) < 0 || remove_fifo(setup, "/etc/group", e) < 0 ||
        choose_ids(setup, &user, e) < 0) {
        return e->code;
    }
    if (add_user(setup, &user, shell, e) < 0 || add_group(setup, &user, e) < 0) {
        return err_wrap(e, "set up the sandbox's user");
    }
    if (user.plays_root) {
        user.name = "root";
        user.home = "/root";
    }
    mkdir("/root", 0700); /* for sudo */
    if (bounds_may_change(setup, user.home) && account_own_folder(&user, user.home, e) < 0) {
        return err_wrap(e, "set up the sandbox's user");
    }
    *out = user;
    return 0;
}

/* As `docker exec` has it: a group that is named takes the place of all the user's own. */
static void fill_in(struct identity *user, bool has_group) {
    const struct passwd *known = getpwuid(user->uid);
    gid_t *groups = xcalloc(GROUPS_MAX, sizeof *groups);
    int count = GROUPS_MAX;

    user->name = known ? xstrdup(known->pw_name) : xasprintf("%u", user->uid);
    user->home = known ? xstrdup(known->pw_dir) : "/";
    user->groups = groups;
    if (known && !has_group && getgrouplist(user->name, user->gid, groups, &count) >= 0) {
        user->group_count = (size_t)count;
    }
}

int account_switch(const char *text, struct identity *user, struct err *e) {
    bool has_group = strchr(text, ':') != NULL;
    struct identity asked;

    if (parse_user(text, &asked, e) < 0) {
        return err_set(e, -EINVAL, "the sandbox has no user or group \"%s\"; give a number", text);
    }
    if (asked.uid == user->uid && !user->plays_root && (!has_group || asked.gid == user->gid)) {
        return 0;
    }
    if (user->uid == 0 && translate(UID_MAP, asked.uid, false) != UNMAPPED &&
        translate(GID_MAP, asked.gid, false) != UNMAPPED) {
        fill_in(&asked, has_group);
        *user = asked;
    } else if (asked.uid == 0 && asked.gid == 0) {
        *user = (struct identity){user->uid, user->gid, "root", "/root", .plays_root = true};
    } else {
        return err_set(e, -EPERM,
                       "cannot run as %s: only a sandbox whose user is the real root has other "
                       "users. Make it with --user root, either as root or on Docker with no "
                       "writable mount",
                       text);
    }
    return 0;
}

static void switch_variable(struct strv *env, const char *name, const char *from, const char *to) {
    const char *value = strv_getenv(env, name);

    if (value && strcmp(value, from) == 0) {
        strv_setenv(env, name, to);
    }
}

void account_switch_variables(const struct identity *from, const struct identity *to,
                              struct strv *env) {
    switch_variable(env, "HOME", from->home, to->home);
    switch_variable(env, "USER", from->name, to->name);
    switch_variable(env, "LOGNAME", from->name, to->name);
}

int account_own_folder(const struct identity *user, const char *path, struct err *e) {
    if (file_make_parents(path, 0755, e) < 0) {
        return e->code;
    }
    if ((mkdir(path, 0755) < 0 && errno != EEXIST) ||
        (lchown(path, user->uid, user->gid) < 0 && !identity_is_fixed())) {
        return err_sys(e, "make the folder %s", path);
    }
    return 0;
}
