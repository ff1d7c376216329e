/*
 * replacement.h - a new sandbox in place of one that has died, and what a model must know of that.
 */
#pragma once

#include "session/checkpoints.h"
#include "session/logbook.h"

/* Ends `lost`, which the caller still has to free, and starts its like: on the same runtime, which
 * "auto" might not choose again, and with the user's lasting answers. `e` comes with the loss, and
 * a failure is added to that. */
int replacement_start(const struct project *project, struct checkpoints *checkpoints,
                      struct logbook *logbook, struct sandbox *lost, const struct cancel *cancel,
                      struct sandbox **out, struct err *e);

/* Runs --setup again, and adds to `news` what has been lost. Fails only if it is cancelled, or if
 * this sandbox is lost too. */
int replacement_settle(const struct project *project, const struct sandbox *sandbox,
                       struct buf *news, const struct cancel *cancel, struct err *e);
