#include "image/platform.h"

#include "core/mem.h"

static bool is_our_architecture(struct span name) {
    const char *usual = span_is(name, "x86_64")    ? "amd64"
                        : span_is(name, "aarch64") ? "arm64"
                                                   : NULL;

    return span_is(usual ? span_of(usual) : name, PLATFORM_ARCHITECTURE);
}

enum platform_fit platform_fit(const json_t *platform) {
    struct span os = json_get_span(platform, "os");
    struct span architecture = json_get_span(platform, "architecture");
    struct span variant = json_get_span(platform, "variant");

    if ((os.len > 0 && !span_is(os, "linux")) ||
        (architecture.len > 0 && !is_our_architecture(architecture))) {
        return PLATFORM_FOREIGN;
    }
    if (architecture.len == 0) {
        return PLATFORM_UNSTATED;
    }
    bool is_baseline = variant.len == 0 || span_is(variant, "v1") || span_is(variant, "v8");
    return is_baseline ? PLATFORM_EXACT : PLATFORM_VARIANT;
}

char *platform_name(const json_t *platform) {
    const char *variant = json_get_text(platform, "variant");

    return xasprintf("%.20s/%.20s%s%.20s", json_get_text(platform, "os"),
                     json_get_text(platform, "architecture"), *variant ? "/" : "", variant);
}

int platform_check(const json_t *platform, struct err *e) {
    SCOPED(mem) char *name = platform_name(platform);

    return platform_fit(platform) == PLATFORM_FOREIGN
               ? err_set(e, -ENOEXEC, "it is for %s, and this machine is " PLATFORM, name)
               : 0;
}
