/*
 * schema.h - the tables of the store, and the way to them from every version that was released.
 */
#pragma once

#include "store/database.h"

/* Brings an empty or an older file up to date. Any other that is not a store of this version is
 * refused, and nothing is written to it. */
int schema_ensure(struct database *db, struct err *e);
