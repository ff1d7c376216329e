#include "front/walls.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <linux/seccomp.h>

#include "runtime/capabilities.h"

#define CAPABILITY_BIT(name) | UINT64_C(1) << CAP_##name
#define ROOTS_CAPABILITIES (0 COMMAND_CAPABILITIES(CAPABILITY_BIT))

#define OVERRULED "Something overrules hutch here; check the engine's settings and --oci-runtime"

/* The first number on the line that starts with `name`. */
static bool find_number(struct span status, const char *name, unsigned base, uint64_t *out) {
    for (struct span line, first; span_split(&status, '\n', &line);) {
        if (span_skip(&line, name)) {
            line = span_trim(line);
            return span_split(&line, '\t', &first) && span_number(first, base, out);
        }
    }
    return false;
}

static void judge_switch(struct span status, const char *field, uint64_t on, const char *name,
                         const char *words, struct findings *findings) {
    uint64_t value = 0;

    if (!find_number(status, field, 10, &value)) {
        findings_add(findings, name, FINDING_SKIPPED, "%s: this kernel does not tell", words);
    } else if (value != on) {
        findings_add(findings, name, FINDING_FAILED, "%s is not in force. " OVERRULED, words);
    } else {
        findings_add(findings, name, FINDING_OK, "%s", words);
    }
}

static void judge_capabilities(struct span status, struct findings *findings) {
    const char *name = "capabilities";
    uint64_t uid = 0, held = 0;

    if (!find_number(status, "Uid:", 10, &uid) || !find_number(status, "CapPrm:", 16, &held)) {
        findings_add(findings, name, FINDING_SKIPPED, "capabilities: this kernel does not tell");
        return;
    }
    uint64_t excess = uid == 0 ? held & ~ROOTS_CAPABILITIES : held;
    if (excess) {
        findings_add(findings, name, FINDING_FAILED,
                     "commands have capabilities that they should not: %#" PRIx64 ". " OVERRULED,
                     excess);
    } else if (held) {
        findings_add(findings, name, FINDING_OK, "root with %d capabilities",
                     __builtin_popcountll(held));
    } else {
        findings_add(findings, name, FINDING_OK, "no capabilities");
    }
}

void walls_judge_process(struct span status, struct findings *findings) {
    judge_switch(status, "Seccomp:", SECCOMP_MODE_FILTER, "seccomp", "seccomp", findings);
    judge_switch(status, "NoNewPrivs:", 1, "no_new_privileges", "no new privileges", findings);
    judge_capabilities(status, findings);
}

/* Once its module is loaded, the kernel puts each of these in every namespace. They lead nowhere
 * without a real device. */
static bool is_idle_tunnel(struct span name) {
    static const char *const tunnels[] = {"tunl0",   "sit0",     "gre0",    "gretap0", "erspan0",
                                          "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"};

    for (size_t i = 0; i < COUNT(tunnels); i++) {
        if (span_is(name, tunnels[i])) {
            return true;
        }
    }
    return false;
}

void walls_judge_network(struct span devices, struct findings *findings) {
    bool has_loopback = false;

    for (struct span line, name; span_split(&devices, '\n', &line);) {
        if (!memchr(line.ptr, ':', line.len) || !span_split(&line, ':', &name)) {
            continue;
        }
        name = span_trim(name);
        if (span_is(name, "lo")) {
            has_loopback = true;
        } else if (!is_idle_tunnel(name)) {
            findings_add(findings, "network", FINDING_FAILED,
                         "the sandbox has the network device %.*s. " OVERRULED,
                         SPAN_ARG(span_head(name, 16)));
            return;
        }
    }
    findings_add(findings, "network", has_loopback ? FINDING_OK : FINDING_SKIPPED,
                 has_loopback ? "loopback only" : "network: this kernel does not tell");
}
