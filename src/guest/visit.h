/*
 * visit.h - join a line that the keeper opened, for a published port, to the server inside.
 *
 * A server that listens on "localhost" may have taken either family, so 127.0.0.1 is tried, and
 * then ::1. If neither answers, the line is cut.
 */
#pragma once

#include "wire/trunk.h"

/* `epoll` is an instance for visits alone. It is readable when visits_proceed() has work. */
void visit_begin(int epoll, struct line *line, uint32_t port);
void visits_proceed(int epoll);
