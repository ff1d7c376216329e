/*
 * libfuzzer.c - hands libFuzzer the target that HUTCH_FUZZ_TARGET names. See scripts/fuzz.
 */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

static const struct fuzz_target *named_target(void) {
    const char *name = getenv("HUTCH_FUZZ_TARGET");

    for (const struct fuzz_target *target = fuzz_targets; name && target->name; target++) {
        if (strcmp(target->name, name) == 0) {
            return target;
        }
    }
    fputs("HUTCH_FUZZ_TARGET names no target of tests/fuzz/fuzz.h\n", stderr);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len) {
    static const struct fuzz_target *target;

    target = target ? target : named_target();
    fuzz_run(target, (struct span){(const char *)bytes, len});
    return 0;
}
