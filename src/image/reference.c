#include "image/reference.h"

#include "core/mem.h"
#include "image/digest.h"

#define OFFICIAL "library/"
#define NAME_LEN_MAX 255
#define TAG_LEN_MAX 128

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

void reference_drop(struct reference *reference) {
    free(reference->registry);
    free(reference->repository);
    free(reference->tag);
    free(reference->digest);
    *reference = (struct reference){0};
}

/* Moves past a run of `set`. False if there is none. */
static bool skip_run(const char **text, const char *set) {
    size_t len = strspn(*text, set);

    *text += len;
    return len > 0;
}

static bool is_registry(const char *text) {
    uint64_t port;

    if (*text == '[') {
        text++;
        if (!skip_run(&text, DIGITS "abcdefABCDEF:") || *text++ != ']') {
            return false;
        }
    } else if (strchr(".-", *text) || !skip_run(&text, LOWER UPPER DIGITS ".-")) {
        return false;
    }
    return !*text || (*text == ':' && span_number(span_of(text + 1), 10, &port) && port > 0 &&
                      port <= UINT16_MAX);
}

/* Words, and between two of them one of / . _ __ or any number of dashes. */
static bool is_repository(const char *text) {
    while (skip_run(&text, LOWER DIGITS)) {
        if (!*text) {
            return true;
        }
        if (!skip_run(&text, "-")) {
            text += strncmp(text, "__", 2) == 0 ? 2 : strchr("/._", *text) ? 1 : 0;
        }
    }
    return false;
}

static bool is_tag(const char *text) {
    return strlen(text) <= TAG_LEN_MAX && !strchr(".-", *text) &&
           skip_run(&text, LOWER UPPER DIGITS "_.-") && !*text;
}

/* The first part of a name is a registry only if it cannot be an account. */
static bool starts_with_registry(const char *name) {
    size_t len = strcspn(name, "/");

    return name[len] &&
           (strcspn(name, ".:" UPPER) < len || span_is((struct span){name, len}, "localhost"));
}

char *reference_registry(const char *text) {
    struct span first = {text, strcspn(text, "/")};

    return starts_with_registry(text) && !span_is(first, "index." REFERENCE_HUB)
               ? xmemdup(first.ptr, first.len)
               : xstrdup(REFERENCE_HUB);
}

/* Ends the text at `separator`, and returns what followed. */
static char *cut(char *separator) {
    if (!separator) {
        return NULL;
    }
    *separator = '\0';
    return separator + 1;
}

/* The parts point into `text`. Returns what is wrong with them, or NULL. */
static const char *split(char *text, struct reference *parts) {
    parts->digest = cut(strchr(text, '@'));
    parts->repository = text;
    if (starts_with_registry(text)) {
        parts->registry = text;
        parts->repository = cut(strchr(text, '/'));
    }
    parts->tag = cut(strchr(parts->repository, ':'));

    if (parts->registry && !is_registry(parts->registry)) {
        return "its registry must be HOST or HOST:PORT, with no https://";
    }
    if (!is_repository(parts->repository)) {
        return "write [REGISTRY/]NAME[:TAG], with NAME in lowercase letters, digits and ._-/";
    }
    if (parts->tag && !is_tag(parts->tag)) {
        return "its tag must be up to 128 letters, digits and ._-";
    }
    if (parts->digest && !digest_is_valid(span_of(parts->digest))) {
        return "its digest must be sha256: and 64 hex digits";
    }
    return NULL;
}

int reference_parse(const char *text, struct reference *out, struct err *e) {
    SCOPED(mem) char *copy = xstrdup(text);
    struct reference parts = {0};
    const char *fault = split(copy, &parts);

    if (!fault && (size_t)(strchr(parts.repository, '\0') - copy) > NAME_LEN_MAX) {
        fault = "it is longer than 255 bytes";
    }
    if (fault) {
        return err_set(e, -EINVAL, "\"%.200s\" is not an image's name: %s", text, fault);
    }
    char *registry = reference_registry(text);
    bool is_official = strcmp(registry, REFERENCE_HUB) == 0 && !strchr(parts.repository, '/');
    const char *tag = parts.tag || parts.digest ? parts.tag : "latest";
    *out = (struct reference){
        .registry = registry,
        .repository = xasprintf("%s%s", is_official ? OFFICIAL : "", parts.repository),
        .tag = tag ? xstrdup(tag) : NULL,
        .digest = parts.digest ? xstrdup(parts.digest) : NULL,
    };
    return 0;
}

char *reference_format(const struct reference *reference) {
    const char *name = reference->repository;
    bool is_implied =
        strcmp(reference->registry, REFERENCE_HUB) == 0 && !starts_with_registry(name);

    if (is_implied && span_starts(span_of(name), OFFICIAL) &&
        !strchr(name + strlen(OFFICIAL), '/')) {
        name += strlen(OFFICIAL);
    }
    return xasprintf("%s%s%s%c%s", is_implied ? "" : reference->registry, is_implied ? "" : "/",
                     name, reference->digest ? '@' : ':',
                     reference->digest ? reference->digest : reference->tag);
}

int reference_normalize(const char *text, char **out, struct err *e) {
    SCOPED(reference) struct reference reference = {0};

    if (reference_parse(text, &reference, e) < 0) {
        return e->code;
    }
    *out = reference_format(&reference);
    return 0;
}
