/*
 * account.h - settle who the user is, and give them the name and the home that the image may lack.
 */
#pragma once

#include "guest/identity.h"
#include "wire/message.h"

int account_create(const struct guest_setup *setup, const char *shell, struct identity *out,
                   struct err *e);

/* Turns the sandbox's own user into the one that an operation asks for. Any may ask for root, and
 * gets what sudo gives. Only the real root can hand over to a third user, who then has no way back.
 */
int account_switch(const char *text, struct identity *user, struct err *e);

/* Of HOME, USER and LOGNAME, replaces those that still describe `from`. */
void account_switch_variables(const struct identity *from, const struct identity *to,
                              struct strv *env);

/* Makes a folder if it is missing, and the user its owner. */
int account_own_folder(const struct identity *user, const char *path, struct err *e);
