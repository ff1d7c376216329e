#include "gate/policy.h"

#include "core/mem.h"

#define IPV4(a, b, c, bits) \
    { {{[10] = 0xff, 0xff, a, b, c}}, 96 + (bits) }

struct block {
    struct address base;
    unsigned bits;
};

/* After IANA's registries of special addresses. Those for documentation lead nowhere, and are not
 * here. Of IPv6, only 2000::/3 is public at all. */
static const struct block private_blocks[] = {
    IPV4(0, 0, 0, 8),      /* to Linux, this machine */
    IPV4(10, 0, 0, 8),     /* private */
    IPV4(100, 64, 0, 10),  /* carriers, and private overlay networks */
    IPV4(127, 0, 0, 8),    /* loopback */
    IPV4(169, 254, 0, 16), /* link-local, with the clouds' metadata services */
    IPV4(172, 16, 0, 12),  /* private */
    IPV4(192, 0, 0, 24),   /* protocols' own */
    IPV4(192, 168, 0, 16), /* private */
    IPV4(198, 18, 0, 15),  /* for benchmarks, and used as private */
    IPV4(224, 0, 0, 3),    /* multicast, reserved and broadcast */
    {{{[10] = 0xff, 0xff, 168, 63, 129, 16}}, 128}, /* Azure's agent on the host */
    {{{0x20, 0x01}}, 23},                           /* protocols' own, with Teredo */
    {{{0xfc}}, 7},                                  /* unique local */
    {{{0xfe, 0x80}}, 10},                           /* link-local */
};

static const struct block public_ipv6 = {{{0x20}}, 3};

/* Gateways deliver these to the IPv4 address that follows the prefix: NAT64, and 6to4. */
static const struct block tunnels[] = {{{{0x00, 0x64, 0xff, 0x9b}}, 96}, {{{0x20, 0x02}}, 16}};

void policy_drop(struct policy *policy) {
    free(policy->rules);
}

void policy_add(struct policy *policy, const struct rule *rule) {
    policy->rules = xgrow(policy->rules, policy->count, sizeof *policy->rules);
    policy->rules[policy->count++] = *rule;
}

void policy_revoke(struct policy *policy) {
    size_t kept = 0;

    for (size_t i = 0; i < policy->count; i++) {
        if (policy->rules[i].denies) {
            policy->rules[kept++] = policy->rules[i];
        }
    }
    policy->count = kept;
}

static struct address unwrap(const struct address *address) {
    struct address inner = address_of_ipv4(0);

    for (size_t i = 0; i < COUNT(tunnels); i++) {
        if (address_within(address, &tunnels[i].base, tunnels[i].bits)) {
            memcpy(inner.bytes + 12, address->bytes + tunnels[i].bits / 8, 4);
            return inner;
        }
    }
    return *address;
}

/* How narrow a range must be to name this address, so that 0.0.0.0/0 names nothing private. It is
 * 0 for a public one. */
static unsigned bits_to_name(const struct address *address) {
    uint32_t ipv4;

    for (size_t i = 0; i < COUNT(private_blocks); i++) {
        if (address_within(address, &private_blocks[i].base, private_blocks[i].bits)) {
            return private_blocks[i].bits;
        }
    }
    return address_to_ipv4(address, &ipv4) ||
                   address_within(address, &public_ipv6.base, public_ipv6.bits)
               ? 0
               : 128;
}

static bool is_denied(const struct policy *policy, const struct target *target) {
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        if (rule->denies && rule_matches(rule, target)) {
            return true;
        }
    }
    return false;
}

/* With `bits`, only the very name counts, or a range at least that narrow. */
static bool is_allowed(const struct policy *policy, const struct target *target, unsigned bits) {
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        if (!rule->denies && (rule->kind == RULE_NAME || rule->bits >= bits) &&
            rule_matches(rule, target)) {
            return true;
        }
    }
    return false;
}

enum verdict policy_judge_address(const struct policy *policy, const struct target *target,
                                  const struct address *address, bool is_own) {
    struct target outer = {.port = target->port}, inner = outer;
    struct address unwrapped = unwrap(address);

    target_set_address(&outer, address);
    target_set_address(&inner, &unwrapped);
    if (is_denied(policy, &outer) || is_denied(policy, &inner)) {
        return VERDICT_DENIED;
    }
    unsigned bits = bits_to_name(&unwrapped);
    if (bits == 0 && is_own) {
        bits = 128;
    }
    bool is_named = is_allowed(policy, &inner, bits) || is_allowed(policy, &outer, 128);
    return bits == 0 || is_named || target_is_host_itself(target) ? VERDICT_ALLOWED
                                                                  : VERDICT_PRIVATE;
}

enum verdict policy_judge(const struct policy *policy, const struct target *target) {
    if (policy->mode == NETWORK_NONE || policy->mode == NETWORK_EXTERNAL) {
        return VERDICT_OFFLINE;
    }
    if (is_denied(policy, target)) {
        return VERDICT_DENIED;
    }
    if (target_is_host_itself(target)) {
        return is_allowed(policy, target, 128) ? VERDICT_ALLOWED : VERDICT_PRIVATE;
    }
    enum verdict verdict = target->is_address
                               ? policy_judge_address(policy, target, &target->address, false)
                               : VERDICT_ALLOWED;
    if (verdict != VERDICT_ALLOWED || policy->mode == NETWORK_OPEN) {
        return verdict;
    }
    return is_allowed(policy, target, 0) ? VERDICT_ALLOWED : VERDICT_UNLISTED;
}

bool policy_accepts_claim(const struct policy *policy, const struct target *target,
                          struct span host) {
    struct target claimed = {.port = target->port};

    return target_set_host(&claimed, host) &&
           (target_equal(&claimed, target) ||
            (target->is_address && policy_judge(policy, &claimed) == VERDICT_ALLOWED));
}
