/* SPDX-License-Identifier: GPL-2.0 */
/* sdpctl bench --server. */
#ifndef SDPCTL_SERVER_H
#define SDPCTL_SERVER_H

#include <stddef.h>

struct server_options {
	const char *address;	/* NULL for all */
	int port;
	size_t max_size;
	double max_seconds;
};

void server_run(const struct server_options *options) __attribute__((noreturn));

#endif /* SDPCTL_SERVER_H */
