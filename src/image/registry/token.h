/*
 * token.h - answer a registry's 401: with the login itself, or with a token got for it or for
 * nobody.
 */
#pragma once

#include "image/registry/registry.h"

/* Returns 1 once there is an authorization to try, or 0 if there is none to give. */
int token_answer(struct registry *registry, struct err *e);
