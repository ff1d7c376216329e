#include "image/source.h"

int source_read_all(struct source source, struct buf *into, struct err *e) {
    struct span piece;
    int r;

    while ((r = source.read(source.context, &piece, e)) > 0) {
        if (!buf_add(into, piece)) {
            return err_set(e, -EFBIG, "it is larger than the limit of %zu %s",
                           LIMIT_ARG(into->max));
        }
    }
    return r;
}
