/*
 * scrutiny.h - see that a pod still has its walls, once others have had their say in it.
 *
 * They may add to hutch's pod, but not change or remove what it has set, nor add a way out.
 */
#pragma once

#include "base/json.h"

enum scrutiny_stage {
    SCRUTINY_PATCHED,  /* by the user */
    SCRUTINY_ADMITTED, /* by the cluster, which respells quantities and may redirect images */
};

/* The message goes on from whoever is at fault: "changes spec.restartPolicy". */
int scrutiny_check(const json_t *ours, const json_t *theirs, enum scrutiny_stage stage,
                   struct err *e);
