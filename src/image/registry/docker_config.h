/*
 * docker_config.h - the docker command's own folder, which hutch reads and never writes.
 */
#pragma once

#include "base/json.h"

/* $DOCKER_CONFIG, else ~/.docker. The caller frees it. */
char *docker_config_folder(void);

/* A file in that folder. NULL if it is missing or damaged, which docker also passes over. */
json_t *docker_config_load(const char *name);
