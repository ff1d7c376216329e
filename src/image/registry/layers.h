/*
 * layers.h - download and unpack an image's layers, a few at a time.
 *
 * Only the calling thread notifies, and every other has ended when this returns.
 */
#pragma once

#include "image/blob.h"
#include "image/registry/registry.h"

int layers_pull(const struct registry *registry, const struct manifest *manifest,
                struct intake *intake, const struct notifier *notifier, const char *label,
                struct err *e);
