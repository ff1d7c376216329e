#include "model/provider.h"

const struct provider *const providers[] = {&provider_openai, &provider_anthropic, NULL};

const struct provider *provider_find(const char *name) {
    const struct provider *const *each = providers;

    while (*each && !(name && strcmp((*each)->name, name) == 0)) {
        each++;
    }
    return *each;
}
