/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's table of links. */
#ifndef SDPCTL_LINKS_H
#define SDPCTL_LINKS_H

#include <linux/sdp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct link_end {
	char address[INET6_ADDRSTRLEN];
	uint64_t port;		/* of the connection that it serves, or 0 */
};

/* The words are empty where /proc/net/sdplinks has "-". */
struct link_row {
	uint64_t number;
	struct link_end local, peer;
	char state[16];
	char owner[8];
	char transport[8];
	char device[SDP_DEVICE_NAME_MAX];
	uint64_t port, depth, age_ms, idle_ms;
	char peer_version[16];
};

struct link_list {
	struct link_row *rows;		/* oldest first; the caller frees it */
	size_t count;
};

bool links_read(struct link_list *list);

#endif /* SDPCTL_LINKS_H */
