#include "front/acp/places.h"

#include <sys/stat.h>

#include "base/text.h"
#include "base/url.h"
#include "core/file.h"
#include "core/mem.h"
#include "session/pathmap.h"

#define LINE_MARK_CHARACTERS "#L0123456789:,-"

void places_drop(struct places *places) {
    free(mem_take(&places->spelled));
    free(mem_take(&places->real));
}

void places_follow_spelling(struct places *places, const char *folder) {
    SCOPED(mem) char *spelled = pathmap_normal(folder);
    SCOPED(mem) char *real = spelled ? realpath(spelled, NULL) : NULL;

    places_drop(places);
    if (real && strcmp(real, spelled) != 0) {
        places->spelled = mem_take(&spelled);
        places->real = mem_take(&real);
    }
}

char *places_absolute(const char *cwd, struct span path) {
    if (path.len == 0 || path.len >= PATH_MAX || memchr(path.ptr, '\0', path.len)) {
        return NULL;
    }
    SCOPED(mem) char *whole = xasprintf("%s/%.*s", *path.ptr == '/' ? "" : cwd, SPAN_ARG(path));
    return pathmap_normal(whole);
}

/* Where a plain path leads, or would once it was made. NULL for a link that leads nowhere, and for
 * a FIFO or a device, which would hang whoever opened it. */
static char *destination(const char *path) {
    SCOPED(mem) char *known = xstrdup(path);
    struct stat st;

    while (lstat(*known ? known : "/", &st) < 0) {
        if (errno != ENOENT || !*known) {
            return NULL;
        }
        *strrchr(known, '/') = '\0';
    }
    SCOPED(mem) char *real = realpath(*known ? known : "/", NULL);
    if (!real || stat(real, &st) < 0 || !(S_ISREG(st.st_mode) || S_ISDIR(st.st_mode))) {
        return NULL;
    }
    return xasprintf("%s%s", real, path + strlen(known));
}

static char *destination_inside(const struct places *places, const char *on_host) {
    SCOPED(mem) char *real = destination(on_host);

    return real ? pathmap_to_inside(places->project, real) : NULL;
}

/* By --mount none, which asks for an empty /workspace in the project's place. */
static bool is_left_empty(const struct project *project) {
    return !project->spec.project && project->settings.mount;
}

char *places_in(const struct places *places, struct span on_host) {
    const struct project *project = places->project;
    SCOPED(mem) char *path = span_starts(on_host, "/") ? places_absolute("/", on_host) : NULL;

    if (!path) {
        return NULL;
    }
    char *inside = pathmap_to_inside(project, path);
    SCOPED(mem) char *real = inside ? NULL : destination(path);
    if (!real) {
        return inside;
    }
    return is_left_empty(project) && strcmp(real, project->path) == 0
               ? xstrdup(project->inside)
               : pathmap_to_inside(project, real);
}

static char *find_on_host(const struct places *places, const char *inside) {
    if (is_left_empty(places->project) && strcmp(inside, places->project->inside) == 0) {
        return xstrdup(places->project->path);
    }
    SCOPED(mem) char *on_host = pathmap_to_host(places->project, inside);
    SCOPED(mem) char *seen = on_host ? destination_inside(places, on_host) : NULL;
    return seen ? mem_take(&on_host) : NULL;
}

char *places_out(const struct places *places, const char *cwd, struct span inside) {
    SCOPED(mem) char *path = places_absolute(cwd, inside);
    SCOPED(mem) char *on_host = path ? find_on_host(places, path) : NULL;
    const char *rest = on_host && places->real ? path_within(on_host, places->real) : NULL;

    return rest ? xasprintf("%s%s", places->spelled, rest) : mem_take(&on_host);
}

bool places_is_guarded(const struct places *places, const char *on_host) {
    SCOPED(mem) char *inside = destination_inside(places, on_host);

    if (!inside) {
        return true;
    }
    for (struct span rest = span_of(inside), name; span_split(&rest, '/', &name);) {
        if (span_is_nocase(name, ".git") || span_is_nocase(name, ".hutch")) {
            return true;
        }
    }
    const struct mount *mount = mounts_find(&places->project->spec.mounts, inside);
    return mount && mount->kind != MOUNT_SHARED;
}

/* Leaves the query and the fragment in `uri`. */
static bool take_path(struct span *uri, struct buf *path) {
    size_t len = 0;

    if (!span_skip(uri, "file://localhost") && !span_skip(uri, "file://")) {
        return false;
    }
    while (len < uri->len && uri->ptr[len] != '?' && uri->ptr[len] != '#') {
        len++;
    }
    url_decode(path, span_shift(uri, len));
    return span_starts(buf_span(path), "/") && !path->overflowed;
}

static char *uri_of(const char *path, struct span ending) {
    SCOPED(buf) struct buf uri = BUF_INIT(4 * PATH_MAX + ending.len);
    struct span rest = span_of(path + 1);

    buf_add_text(&uri, rest.len > 0 ? "file://" : "file:///");
    for (struct span part; span_split(&rest, '/', &part);) {
        SCOPED(mem) char *name = xmemdup(part.ptr, part.len);
        buf_add_char(&uri, '/');
        text_add_url_encoded(&uri, name);
    }
    buf_add(&uri, ending);
    return buf_take(&uri);
}

char *places_in_by_uri(const struct places *places, struct span uri, struct span *selection) {
    SCOPED(buf) struct buf path = BUF_INIT(PATH_MAX);

    *selection = uri;
    return take_path(selection, &path) ? places_in(places, buf_span(&path)) : NULL;
}

char *places_uri_in(const struct places *places, struct span uri) {
    struct span selection;
    SCOPED(mem) char *inside = places_in_by_uri(places, uri, &selection);

    return inside ? uri_of(inside, selection) : NULL;
}

/* An editor that took the ending for more of the path could be led anywhere by "#/../..". */
char *places_uri_out(const struct places *places, struct span uri) {
    SCOPED(buf) struct buf path = BUF_INIT(PATH_MAX);
    SCOPED(mem)
    char *on_host = take_path(&uri, &path) ? places_out(places, "/", buf_span(&path)) : NULL;
    bool marks_lines = true;

    for (size_t i = 0; i < uri.len; i++) {
        marks_lines &= uri.ptr[i] && strchr(LINE_MARK_CHARACTERS, uri.ptr[i]);
    }
    return on_host ? uri_of(on_host, marks_lines ? uri : span_of("")) : NULL;
}
