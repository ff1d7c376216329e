#include "fs/staged.h"

#include "core/mem.h"

#define STAT_DATA_SIZE 40
#define FLAG_EXTENDED 0x4000
#define NAME_LENGTH_MASK 0xfff

static uint32_t shift_number(struct span *s, size_t size) {
    struct span bytes = span_shift(s, size);
    uint32_t number = 0;

    for (size_t i = 0; i < bytes.len; i++) {
        number = number << 8 | (unsigned char)bytes.ptr[i];
    }
    return number;
}

/* In version 4 a path starts as the last one did, but for this many bytes at its end. */
static size_t shift_dropped_len(struct span *s) {
    size_t byte = shift_number(s, 1), len = byte & 0x7f;

    while ((byte & 0x80) && len < STAGED_BYTES_MAX) {
        byte = shift_number(s, 1);
        len = (len + 1) << 7 | (byte & 0x7f);
    }
    return len;
}

static bool shift_entry(struct span *s, uint32_t version, size_t id_size, struct buf *path) {
    size_t len_before = s->len;
    struct span rest_of_path;

    span_shift(s, STAT_DATA_SIZE + id_size);
    uint32_t flags = shift_number(s, 2);
    span_shift(s, flags & FLAG_EXTENDED ? 2 : 0);
    size_t dropped_len = version == 4 ? shift_dropped_len(s) : path->len;
    if (dropped_len > path->len || !span_split(s, '\0', &rest_of_path)) {
        return false;
    }
    span_shift(s, version == 4 ? 0 : (s->len - len_before) % 8);
    buf_truncate(path, path->len - dropped_len);
    return buf_add(path, rest_of_path) &&
           MIN(path->len, NAME_LENGTH_MASK) == (flags & NAME_LENGTH_MASK);
}

static bool parse_entries(struct span s, uint32_t version, size_t id_size, struct staged *out) {
    SCOPED(buf) struct buf path = BUF_INIT(STAGED_BYTES_MAX);

    out->paths = BUF_INIT(STAGED_BYTES_MAX);
    for (uint32_t left = shift_number(&s, 4); left > 0; left--) {
        out->starts = xgrow(out->starts, out->count, sizeof *out->starts);
        out->starts[out->count++] = (uint32_t)out->paths.len;
        if (!shift_entry(&s, version, id_size, &path) || path.len == 0 ||
            !buf_add(&out->paths, (struct span){path.ptr, path.len + 1})) {
            staged_drop(out);
            return false;
        }
    }
    return true;
}

/* Only the repository's config names the hash, but with the wrong one no length fits. */
void staged_parse(struct span index, struct staged *out) {
    uint32_t version = span_skip(&index, "DIRC") ? shift_number(&index, 4) : 0;

    *out = (struct staged){0};
    if (version >= 2 && version <= 4 && !parse_entries(index, version, 20, out)) {
        parse_entries(index, version, 32, out);
    }
}

bool staged_has(const struct staged *staged, struct span path, bool is_folder) {
    for (size_t low = 0, high = staged->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *found = staged->paths.ptr + staged->starts[middle];
        int order = strncmp(found, path.ptr, path.len);

        if (order == 0 && (order = (unsigned char)found[path.len] - (is_folder ? '/' : 0)) == 0) {
            return true;
        }
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return false;
}

void staged_drop(struct staged *staged) {
    buf_drop(&staged->paths);
    free(staged->starts);
    *staged = (struct staged){0};
}
