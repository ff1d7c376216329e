/*
 * lodging.h - what the settings may and may not ask of a place that someone else owns and limits.
 */
#pragma once

#include "base/notice.h"
#include "config/option.h"

/* Refuses each option that would not be honoured there, and those for there anywhere else. */
int lodging_check(const struct settings *settings, const struct notifier *notifier, struct err *e);
