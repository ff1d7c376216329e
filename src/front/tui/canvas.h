/*
 * canvas.h - the bytes that bring a terminal from one frame to the next. No I/O.
 *
 * Finished rows are written once, and scroll away like any program's output. Beneath them lies the
 * passing region, which is drawn over. The cursor cannot reach what has scrolled away, so that
 * region is never taller than the terminal.
 */
#pragma once

#include "front/tui/editor.h"

/* Starts zeroed, with the cursor at the start of an empty line. Dropping it returns it to that. */
struct canvas {
    struct strv shown; /* the passing rows that are on the screen */
    struct caret caret;
    size_t columns; /* that the terminal had then */
};

void canvas_drop(struct canvas *canvas);

struct frame_plan {
    const struct rows *finished;
    const struct rows *passing; /* with none, the cursor ends beneath the finished rows */
    struct caret caret;         /* among those */
    size_t height;              /* of the terminal */
    bool reflows;
};

/* Adds nothing if nothing has changed. Of too many passing rows, the first are left out. */
void canvas_paint(struct canvas *canvas, const struct frame_plan *plan, struct buf *out);
