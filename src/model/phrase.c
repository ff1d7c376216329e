#include "model/phrase.h"

#include <ctype.h>

#define NUMBER_MAX 100000000

bool phrase_any(const char *text, const char *const phrases[]) {
    while (*phrases && !strcasestr(text, *phrases)) {
        phrases++;
    }
    return *phrases;
}

static uint64_t number_at(const char *at) {
    uint64_t number = 0;

    for (at += strspn(at, " :=(\\\""); isdigit((unsigned char)*at); at++) {
        number = number * 10 + (uint64_t)(*at - '0');
        if (number > NUMBER_MAX) {
            return 0;
        }
        at += at[1] == ',' && strspn(at + 2, "0123456789") == 3;
    }
    return number;
}

uint64_t phrase_number(const char *text, const char *const leads[]) {
    uint64_t number = 0;

    for (; *leads && number == 0; leads++) {
        for (const char *at = text; number == 0 && (at = strcasestr(at, *leads));) {
            at += strlen(*leads);
            number = number_at(at);
        }
    }
    return number;
}
