/*
 * project_file.h - the config file that comes with a project, and so from anyone.
 *
 * It is read once. The bytes that are parsed are those that are compared with what the user has
 * accepted, and those that `hutch trust` accepts.
 */
#pragma once

#include "config/file.h"
#include "core/buf.h"

#define PROJECT_CONFIG_FOLDER ".hutch"
#define PROJECT_CONFIG_NAME "config.toml"
#define PROJECT_CONFIG PROJECT_CONFIG_FOLDER "/" PROJECT_CONFIG_NAME

struct project_file {
    const char *working_dir; /* as it was given, or NULL; borrowed */
    char *project;           /* its real path */
    char *path;              /* for messages */
    struct buf text;
    struct demands demands;
};

#define PROJECT_FILE_INIT(its_working_dir) \
    ((struct project_file){.working_dir = (its_working_dir), .text = BUF_INIT(CONFIG_FILE_MAX)})

void project_file_drop(struct project_file *file);

/* Applies all of it, demands included. Fails with -ENOENT only if there is no such file. */
int project_file_apply(struct project_file *file, struct settings *settings, struct err *e);

#define PROJECT_FILE_UNTRUSTED (-ENOKEY)

/* Fails with that if it makes a demand that the user has not accepted. */
int project_file_check_trust(const struct project_file *file, bool is_for_pod, struct err *e);

/* Its demands for a person to judge, a line for each. The caller frees it. */
char *project_file_list_demands(const struct project_file *file);
