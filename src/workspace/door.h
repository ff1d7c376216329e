/*
 * door.h - one at a time makes, starts, joins, stops or removes a workspace.
 *
 * The door is a lock in the workspace's folder. Whoever holds it may remove that folder.
 */
#pragma once

#include "base/cancel.h"
#include "base/notice.h"

#define DOOR_NAME "door"

/* Makes the folder if need be, and waits its turn. Returns a descriptor, to be closed to leave. */
int door_enter(const char *folder, const struct notifier *notifier, const struct cancel *cancel,
               struct err *e);

/* The same, or a negative errno at once if the door is held or the folder is gone. */
int door_try(const char *folder);
