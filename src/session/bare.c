#include "session/bare.h"

#include "core/mem.h"
#include "session/setup.h"

int bare_prepare(struct bare *bare, const struct settings *settings, struct notifier notifier,
                 struct observer observer, struct err *e) {
    bare->notifier = notifier;
    bare->logbook.front = observer;
    if (project_resolve(settings, &bare->notifier, &bare->project, e) < 0) {
        return e->code;
    }
    return checkpoints_init(&bare->checkpoints, settings, &bare->project, NULL, &bare->notifier, e);
}

/* The user may have mended the project since, and a copy is made from the first snapshot. */
static int forget_snapshots(struct bare *bare, struct err *e) {
    SCOPED(mem) char *id = xstrdup(bare->checkpoints.id);

    checkpoints_drop(&bare->checkpoints);
    return checkpoints_init(&bare->checkpoints, bare->project.asked, &bare->project, id,
                            &bare->notifier, e);
}

int bare_start(struct bare *bare, enum checkpoints_use use, const struct cancel *cancel,
               struct err *e) {
    if (bare->has_tried && forget_snapshots(bare, e) < 0) {
        return e->code;
    }
    bare->has_tried = true;
    checkpoints_start(&bare->checkpoints, use);
    return setup_start(&bare->project, &bare->checkpoints, logbook_observer(&bare->logbook),
                       &bare->notifier, cancel, &bare->sandbox, e);
}

void bare_drop(struct bare *bare) {
    checkpoints_drop(&bare->checkpoints);
    sandbox_stop(bare->sandbox);
    project_drop(&bare->project);
    logbook_drop(&bare->logbook);
    *bare = (struct bare){0};
}
