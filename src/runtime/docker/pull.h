/*
 * pull.h - have the engine download an image, and tell the user how far it has come.
 */
#pragma once

#include "base/notice.h"
#include "runtime/docker/engine.h"

int pull_on_engine(struct engine *engine, const char *image, const struct notifier *notifier,
                   const struct cancel *cancel, struct err *e);
