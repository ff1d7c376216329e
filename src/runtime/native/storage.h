/*
 * storage.h - a folder on disk for what a native sandbox writes: a workspace's, which is kept, or a
 * scratch folder among hutch's data, which ends with the sandbox.
 *
 * A workspace's is `native` in spec->kept. This is version 1 of its layout:
 *
 *   root.json        {"version": 1, "image": an id or "host", "name": what the user called it}
 *   guest            "PID START-TIME BOOT-ID" of the last process 1 to have used it
 *   root/            the root itself for "host", else the upper layer; work/ is overlayfs's own
 *   layers/NAME/     for "host", the upper layer of /NAME; beside it, NAME.work/
 *   private/HASH/    a private folder, by the 64-bit FNV-1a of its path inside
 *
 * A sandbox has had the contents of the folders, and never the rest.
 */
#pragma once

#include "runtime/runtime.h"

struct storage {
    char *path; /* real; NULL if there is none */
    int lock;
    bool is_kept;
    char *image, *image_name; /* as recorded; NULL until they are */
};

#define STORAGE_INIT ((struct storage){.lock = -1})

/* Makes it if it is missing. Returns once no earlier sandbox, however it ended, is left on it. */
int storage_open_kept(struct storage *storage, const char *kept, const struct cancel *cancel,
                      struct err *e);

int storage_record_image(struct storage *storage, const char *image, const char *name,
                         struct err *e);

/* To be called before that process touches the folder. */
int storage_record_guest(const struct storage *storage, pid_t pid, struct err *e);

int storage_discard(const char *kept, struct err *e);

/* Where the scratch folder of that sandbox would be, or NULL if hutch's data is in no fit place. */
char *storage_scratch_path(const char *id);

int storage_open_scratch(struct storage *storage, const char *path, struct err *e);

/* Lets go, once the guest is gone. False if a scratch folder could not be removed. */
bool storage_close(struct storage *storage);

/* Removes a scratch folder, unless it is in use. True if it is gone. */
bool storage_sweep(const char *path);

/* The same for all of them: a reboot takes the claims that name them. */
void storage_sweep_all(void);

/* False for the file systems that overlayfs cannot write to. */
bool storage_can_hold_overlay(const char *folder);
