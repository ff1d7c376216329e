#include "guest/identity.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/filter.h"

/* From <linux/capability.h> and <linux/securebits.h>, which musl-gcc does not see. */
enum {
    DAC_OVERRIDE = 1 << 1,
    FOWNER = 1 << 3,
    SETPCAP = 1 << 8,
    NET_BIND_SERVICE = 1 << 10,
    NET_ADMIN = 1 << 12,

    CAPABILITY_VERSION = 0x20080522,
    NO_SETUID_FIXUP = 1 << 2,
};

struct capabilities {
    uint32_t effective, permitted, inheritable;
};

static uint32_t permitted_capabilities(void) {
    struct capabilities sets[2] = {0};

    syscall(SYS_capget, (uint32_t[]){CAPABILITY_VERSION, 0}, sets);
    return sets[0].permitted;
}

bool identity_is_fixed(void) {
    return getuid() != 0 && permitted_capabilities() == 0;
}

static bool set_capabilities(uint32_t held, uint32_t inheritable) {
    struct capabilities sets[2] = {{held, held, inheritable}};
    return syscall(SYS_capset, (uint32_t[]){CAPABILITY_VERSION, 0}, sets) == 0;
}

/* These are bare system calls, since libc's would change every thread. */
bool identity_lend_to_thread(const struct identity *user) {
    uint32_t held = permitted_capabilities();

    if (getuid() == user->uid && getgid() == user->gid) {
        return true;
    }
    /* A change of ids resets "dumpable". */
    return prctl(PR_SET_KEEPCAPS, 1) == 0 &&
           syscall(SYS_setgroups, user->group_count, user->groups) == 0 &&
           syscall(SYS_setresgid, user->gid, user->gid, user->gid) == 0 &&
           syscall(SYS_setresuid, user->uid, user->uid, user->uid) == 0 &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && set_capabilities(held, 0);
}

static bool keep_only(uint32_t kept, bool across_exec) {
    uint32_t held = permitted_capabilities();

    kept &= held;
    for (unsigned long number = 0; number < 32; number++) {
        if ((held & SETPCAP) && ((held & ~kept) >> number & 1) &&
            prctl(PR_CAPBSET_DROP, number) < 0) {
            return false;
        }
    }
    if (!set_capabilities(kept, across_exec ? kept : 0)) {
        return false;
    }
    for (unsigned long number = 0; across_exec && number < 32; number++) {
        if ((kept >> number & 1) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0) {
            return false;
        }
    }
    return true;
}

int identity_assume(const struct identity *user, struct err *e) {
    bool plays_root = user->plays_root && user->uid != 0;
    uint32_t kept = user->uid == 0 ? ~(uint32_t)(SETPCAP | NET_ADMIN)
                    : plays_root   ? DAC_OVERRIDE | FOWNER | NET_BIND_SERVICE
                                   : 0;

    if (plays_root && identity_is_fixed()) {
        return err_set(e, -ENOTSUP,
                       "this sandbox is allowed no root; install what is needed in the home "
                       "folder, or in the image");
    }
    if (plays_root) {
        prctl(PR_SET_SECUREBITS, NO_SETUID_FIXUP); /* or access() would ignore the capabilities */
    }
    if (!identity_lend_to_thread(user) || !keep_only(kept, plays_root)) {
        return plays_root && errno == EINVAL
                   ? err_set(e, -ENOTSUP,
                             "this runtime has no ambient capabilities, and so no root; install "
                             "what is needed in the image")
                   : err_sys(e, "become %s", plays_root ? "root" : user->name);
    }
    return plays_root ? filter_pretend_root(e) : 0;
}
