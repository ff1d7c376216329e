/*
 * crew.h - download and unpack an image's layers, a few at a time.
 *
 * Only the calling thread notifies, and every other has ended when this returns.
 */
#pragma once

#include "image/intake.h"
#include "image/manifest.h"
#include "image/registry/client.h"

int crew_add_layers(const struct client *client, const struct manifest *manifest,
                    struct intake *intake, const struct notifier *notifier, const char *label,
                    struct err *e);
