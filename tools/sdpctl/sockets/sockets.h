/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's tables of sockets, and the processes that hold them. */
#ifndef SDPCTL_SOCKETS_H
#define SDPCTL_SOCKETS_H

#include <linux/sdp.h>
#include <netinet/in.h>
#include <sys/types.h>

#include "../common/text.h"

struct socket_end {
	char address[INET6_ADDRSTRLEN];
	unsigned int port;
};

struct owner {
	pid_t pid;
	int fd;			/* one that it has for the socket */
	char name[64];		/* any bytes that the process chose */
};

struct socket_row {
	bool ipv6;
	struct socket_end local, peer;
	unsigned int state;	/* TCP_ESTABLISHED and so on */
	uint64_t uid, inode;
	uint64_t rx_queue, tx_queue;

	/*
	 * From /proc/net/sdp; the words are empty where it has "-". A plain
	 * socket has no policy, and at most a transport and a fallback.
	 */
	char policy[16];
	char transport[16];
	char device[SDP_DEVICE_NAME_MAX];
	char fallback[32];
	uint64_t bcopy_tx, bcopy_rx, zcopy_tx, zcopy_rx, tcp_tx, tcp_rx;
	uint64_t losses, returns;
	char last_loss[32];

	struct owner *owners;
	size_t nr_owners;
};

struct socket_list {
	struct socket_row *rows;
	size_t count;
};

void sockets_read_sdp(struct socket_list *list);
void sockets_read_tcp(struct socket_list *list);
void sockets_find_owners(struct socket_list *list);
void sockets_read_with_plain(struct socket_list *list);
void sockets_free(struct socket_list *list);

#endif /* SDPCTL_SOCKETS_H */
