/*
 * policy.h - whether the sandbox may reach a target. No I/O.
 *
 * A target is judged twice: as it was asked for, before anything is looked up, and then as each
 * address that it leads to. A rule that denies wins over all else.
 */
#pragma once

#include "gate/rule.h"
#include "gate/spec.h"

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_UNLISTED, /* the one kind that may be asked about */
    VERDICT_DENIED,
    VERDICT_PRIVATE, /* not a public address, and no rule names it */
    VERDICT_OFFLINE,
};

struct policy {
    enum network_mode mode;
    struct rule *rules;
    size_t count;
};

void policy_drop(struct policy *policy);
void policy_add(struct policy *policy, const struct rule *rule);

/* Leaves only the rules that deny. */
void policy_revoke(struct policy *policy);

enum verdict policy_judge(const struct policy *policy, const struct target *target);

/* For an address that an allowed target leads to. `is_own` says that it is one of this machine's,
 * which counts as private whatever it looks like. */
enum verdict policy_judge_address(const struct policy *policy, const struct target *target,
                                  const struct address *address, bool is_own);

/* Whether a connection to `target` may ask for `host`, in a TLS greeting or a Host field. Towards a
 * name, that is the name alone. Towards an address, it is also any name that is allowed itself. */
bool policy_accepts_claim(const struct policy *policy, const struct target *target,
                          struct span host);
