/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's tables of sockets, and the processes that hold them. */
#ifndef SDPCTL_SOCKETS_H
#define SDPCTL_SOCKETS_H

#include <stdint.h>
#include <sys/types.h>

#include "../../libsdp/address.h"
#include "../common/text.h"

/* In the order of /proc/net/sdp. */
enum carrier { BY_BCOPY, BY_ZCOPY, BY_TCP, CARRIERS };
enum direction { SENT, RECEIVED, DIRECTIONS };

enum reach {
	REACH_UNKNOWN,
	OUTSIDE,	/* it was not started with libsdp */
	UNREACHED,	/* it was, but its calls go round it */
	REACHED,
};

struct process {
	struct process *next;
	pid_t pid;
	enum reach reach;
	char name[64];		/* any bytes that the process chose */
};

struct owner {
	struct process *process;
	int fd;			/* one that it has for the socket */
};

struct socket_row {
	struct endpoint local, peer;
	bool ipv6;
	unsigned int state;	/* TCP_ESTABLISHED and so on */
	uint64_t uid, inode;	/* the inode is 0 if no file has the socket */
	uint64_t rx_queue, tx_queue;

	/*
	 * From /proc/net/sdp; the words are empty where it has "-". A plain
	 * socket has no policy, and at most a transport and a fallback.
	 */
	const char *policy, *transport, *device, *fallback, *last_loss, *kind;
	uint64_t bytes[CARRIERS][DIRECTIONS];
	uint64_t losses, returns;

	struct owner *owners;
	size_t nr_owners;
};

struct socket_list {
	struct socket_row *rows;
	size_t count;
	struct process *processes;
	bool owners_hidden;	/* of some SDP sockets, from this user */
};

/* Finds a socket's row in another table, or in an earlier reading. */
struct socket_index {
	struct socket_row **rows;
	size_t count;
};

struct selection;

/* list.c */
struct socket_row *sockets_add(struct socket_list *list);
bool sockets_is_sdp(const struct socket_row *row);
void sockets_read_sdp(struct socket_list *list);
void sockets_read_tcp(struct socket_list *list);
void sockets_keep(struct socket_list *list,
		  bool (*wanted)(struct socket_row *row, const void *context),
		  const void *context);
void sockets_free(struct socket_list *list);

/* diag.c */
void sockets_read_tcp_bytes(struct socket_list *list);

/* index.c */
struct socket_index sockets_index(const struct socket_list *list,
				  bool (*wanted)(const struct socket_row *row));
struct socket_row *sockets_find(const struct socket_index *index,
				const struct socket_row *row);
void sockets_drop_twins(struct socket_list *list,
			bool (*replaces)(const struct socket_row *row));

/* owners.c */
void sockets_find_owners(struct socket_list *list);

/* plain.c */
void sockets_select(struct socket_list *list,
		    const struct selection *selection);

#endif /* SDPCTL_SOCKETS_H */
