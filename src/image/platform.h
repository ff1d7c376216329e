/*
 * platform.h - which images run here. A platform is JSON with an os, an architecture and perhaps a
 * variant, as an index and a config both have it.
 */
#pragma once

#include "base/json.h"

#if defined __x86_64__
#define PLATFORM_ARCHITECTURE "amd64"
#elif defined __aarch64__
#define PLATFORM_ARCHITECTURE "arm64"
#elif defined __riscv && __riscv_xlen == 64
#define PLATFORM_ARCHITECTURE "riscv64"
#elif defined __powerpc64__ && defined __LITTLE_ENDIAN__
#define PLATFORM_ARCHITECTURE "ppc64le"
#elif defined __s390x__
#define PLATFORM_ARCHITECTURE "s390x"
#else
#error "add the name that images give this architecture"
#endif

#define PLATFORM "linux/" PLATFORM_ARCHITECTURE

enum platform_fit {
    PLATFORM_FOREIGN,
    PLATFORM_UNSTATED,
    PLATFORM_VARIANT, /* for newer processors, which this may be one of */
    PLATFORM_EXACT,
};

enum platform_fit platform_fit(const json_t *platform);

/* As "linux/arm/v7". The caller frees it. */
char *platform_name(const json_t *platform);

/* -ENOEXEC if it is foreign. */
int platform_check(const json_t *platform, struct err *e);
