/*
 * outlet.h - the way from any thread to the client of `hutch rpc`, who may stop reading.
 */
#pragma once

#include <pthread.h>

#include "base/json.h"

struct outlet {
    int fd;
    int give_up_fds[2]; /* once one is readable, nothing waits for room */
    pthread_mutex_t writing;
    bool is_broken; /* a message was cut short, so nothing may follow it */
};

/* Borrows all three descriptors. */
void outlet_init(struct outlet *outlet, int fd, int signals_fd, int ending_fd);

/* Takes `head`. False if it was not sent. */
bool outlet_send(struct outlet *outlet, json_t *head);

/* For a message that is encoded already, in two parts. */
bool outlet_send_raw(struct outlet *outlet, struct span first, struct span second);
