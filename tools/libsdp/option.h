/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Socket options that are an int. Both functions return -1 for a failure. */
#ifndef LIBSDP_OPTION_H
#define LIBSDP_OPTION_H

#include <sys/socket.h>

static inline int option_get(int fd, int level, int name)
{
	socklen_t len = sizeof(int);
	int value;

	return getsockopt(fd, level, name, &value, &len) ? -1 : value;
}

static inline int option_set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

#endif /* LIBSDP_OPTION_H */
