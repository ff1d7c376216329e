#include "snapshot/merge/names.h"

#include "core/utf8.h"
#include "snapshot/vault/tree.h"

bool names_is_beneath(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return strncmp(path, folder, len) == 0 && path[len] == '/';
}

const char *names_last(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* HFS+ passes over these when it compares names. */
static bool is_invisible(uint32_t c) {
    return (c >= 0x200c && c <= 0x200f) || (c >= 0x202a && c <= 0x202e) ||
           (c >= 0x206a && c <= 0x206f) || c == 0xfeff;
}

/* Windows drops a final run of dots and spaces, reads what follows a colon as the name of a stream,
 * and knows the folder by a short name too. */
static bool means_git(struct span name) {
    char seen[sizeof "git~1" - 1];
    size_t len = 0, kept = 0;

    while (name.len > 0 && name.ptr[0] != ':') {
        uint32_t c = 0;
        size_t width = utf8_decode(name, &c);
        char byte = span_shift(&name, MAX(width, 1)).ptr[0];
        if (width > 0 && is_invisible(c)) {
            continue;
        }
        if (len < sizeof seen) {
            seen[len] = byte;
        }
        len++;
        kept = byte == '.' || byte == ' ' ? kept : len;
    }
    struct span folded = {seen, kept};
    return kept <= sizeof seen &&
           (span_is_nocase(folded, ".git") || span_is_nocase(folded, "git~1"));
}

bool names_may_be_written(const char *path) {
    for (const char *rest = path; *rest;) {
        size_t len = strcspn(rest, "/\\");
        if (means_git((struct span){rest, len})) {
            return false;
        }
        rest += len + (rest[len] != '\0');
    }
    return tree_path_is_valid(span_of(path));
}
