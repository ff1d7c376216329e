#include "snapshot/merge/patch.h"

#include <sys/stat.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "snapshot/merge/lines.h"
#include "snapshot/merge/names.h"
#include "snapshot/merge/patch_binary.h"

#define SHORT_ID_DIGITS 7

struct patcher {
    struct vault *vault;
    unsigned flags;
    struct patch_sink sink;
    struct err *e;
};

/* One half of a file's section. */
struct side {
    unsigned mode; /* as git writes it; 0 if there is no file */
    char id[OID_TEXT_SIZE];
    char *name; /* with its prefix, and quoted */
    struct buf content;
};

static void side_drop(struct side *side) {
    free(side->name);
    buf_drop(&side->content);
}

static unsigned git_mode(const struct node *node) {
    if (node->kind == NODE_FILE) {
        return node->mode & S_IXUSR ? 0100755 : 0100644;
    }
    return node->kind == NODE_LINK ? 0120000 : 0;
}

/* As git does by default: in C's notation, if any byte is not plain ASCII. */
static char *quote(const char *prefix, const char *path) {
    static const char special[] = "\a\b\t\n\v\f\r\"\\", letters[] = "abtnvfr\"\\";
    SCOPED(buf) struct buf name = BUF_INIT(SIZE_MAX);

    for (const char *c = path; *c; c++) {
        const char *known = strchr(special, *c);
        unsigned char byte = (unsigned char)*c;
        if (known) {
            buf_printf(&name, "\\%c", letters[known - special]);
        } else if (byte < ' ' || byte > '~') {
            buf_printf(&name, "\\%03o", byte);
        } else {
            buf_add_char(&name, *c);
        }
    }
    const char *mark = name.len == strlen(path) ? "" : "\"";
    return xasprintf("%s%s%s%s", mark, prefix, buf_text(&name), mark);
}

static struct side side_of(const char *prefix, const char *path, const struct node *node) {
    struct side side = {git_mode(node), .name = quote(prefix, path), .content = BUF_INIT(SIZE_MAX)};

    oid_format(side.mode ? &node->id : &(struct oid){0}, side.id);
    return side;
}

static const char *label(const struct side *side) {
    return side->mode ? side->name : "/dev/null";
}

/* A tab tells patch(1) where a name with spaces ends. */
static const char *label_end(const struct side *side) {
    return strchr(label(side), ' ') ? "\t" : "";
}

static void add_modes(struct buf *header, const struct side *old, const struct side *new) {
    if (!old->mode) {
        buf_printf(header, "new file mode %o\n", new->mode);
    } else if (!new->mode) {
        buf_printf(header, "deleted file mode %o\n", old->mode);
    } else if (old->mode != new->mode) {
        buf_printf(header, "old mode %o\nnew mode %o\n", old->mode, new->mode);
    }
}

static void add_ids(struct buf *header, const struct side *old, const struct side *new,
                    int digits) {
    buf_printf(header, "index %.*s..%.*s", digits, old->id, digits, new->id);
    if (old->mode == new->mode) {
        buf_printf(header, " %o", old->mode);
    }
    buf_add_char(header, '\n');
}

static int put_header(const struct patcher *p, const struct buf *header) {
    for (struct span rest = buf_span(header), line; span_split(&rest, '\n', &line);) {
        line.len++;
        if (p->sink.write(p->sink.context, PATCH_HEADER, line, p->e) < 0) {
            return p->e->code;
        }
    }
    return 0;
}

static bool is_binary(const struct patcher *p, struct span content) {
    return p->flags & PATCH_ALL_TEXT
               ? memchr(content.ptr, '\0', content.len) || !utf8_valid(content)
               : lines_are_binary(content);
}

/* Completes the header, and writes it and the difference. */
static int put_contents(const struct patcher *p, struct buf *header, const struct side *old,
                        const struct side *new) {
    struct span before = buf_span(&old->content), after = buf_span(&new->content);
    bool binary = is_binary(p, before) || is_binary(p, after);

    if (binary && !(p->flags & PATCH_NAME_BINARIES)) {
        add_ids(header, old, new, 2 * OID_SIZE);
        buf_add_text(header, "GIT binary patch\n");
        bool failed = put_header(p, header) < 0 || patch_binary_write(after, p->sink, p->e) < 0 ||
                      patch_binary_write(before, p->sink, p->e) < 0;
        return failed ? p->e->code : 0;
    }
    add_ids(header, old, new, SHORT_ID_DIGITS);
    if (binary) {
        buf_printf(header, "Binary files %s and %s differ\n", label(old), label(new));
    }
    if (binary || before.len + after.len == 0) {
        return put_header(p, header);
    }
    buf_printf(header, "--- %s%s\n+++ %s%s\n", label(old), label_end(old), label(new),
               label_end(new));
    return put_header(p, header) < 0 ? p->e->code : lines_diff(before, after, p->sink, p->e);
}

static int read_side(const struct patcher *p, const struct node *node, struct side *side) {
    return side->mode ? vault_read(p->vault, &node->id, &side->content, p->e) : 0;
}

static int put_section(const struct patcher *p, const char *path, const struct node *before,
                       const struct node *after) {
    SCOPED(side) struct side old = side_of("a/", path, before);
    SCOPED(side) struct side new = side_of("b/", path, after);
    SCOPED(buf) struct buf header = BUF_INIT(SIZE_MAX);

    buf_printf(&header, "diff --git %s %s\n", old.name, new.name);
    add_modes(&header, &old, &new);
    if (strcmp(old.id, new.id) == 0) {
        return old.mode == new.mode ? 0 : put_header(p, &header);
    }
    if (read_side(p, before, &old) < 0 || read_side(p, after, &new) < 0) {
        return err_wrap(p->e, "read %s", path);
    }
    return put_contents(p, &header, &old, &new);
}

int patch_write(struct vault *vault, const struct changes *changes, unsigned flags,
                struct patch_sink sink, struct err *e) {
    const struct patcher p = {vault, flags, sink, e};
    const struct node none = {0};

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const struct node *before = &change->before, *after = &change->after;
        if (before->kind == NODE_OMITTED || after->kind == NODE_OMITTED ||
            !names_may_be_written(change->path)) {
            continue;
        }
        /* To git, a change of kind is a deletion and a creation. */
        if (before->kind != after->kind) {
            if (put_section(&p, change->path, before, &none) < 0) {
                return e->code;
            }
            before = &none;
        }
        if (put_section(&p, change->path, before, after) < 0) {
            return e->code;
        }
    }
    return 0;
}
