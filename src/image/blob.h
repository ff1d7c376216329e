/*
 * blob.h - add a layer from bytes that must be what a manifest says of them.
 */
#pragma once

#include "image/intake.h"
#include "image/manifest.h"

/* As intake_add_layer(). */
int blob_add_layer(struct intake *intake, size_t index, const struct descriptor *descriptor,
                   struct source source, const struct cancel *cancel, struct err *e);
