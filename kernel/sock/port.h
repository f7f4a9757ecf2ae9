/* SPDX-License-Identifier: GPL-2.0 */
/* The RDMA side of listening: who listens where, and their accept queues. */
#ifndef _SDP_SOCK_PORT_H
#define _SDP_SOCK_PORT_H

#include "conn/conn.h"

/* All listeners on one port number of one namespace. */
struct sdp_port {
	struct list_head node;		/* these three: under sdp_ports_lock */
	struct list_head endpoints;
	struct net *net;
	__be16 number;
	struct rcu_head rcu;

	struct mutex lock;		/* guards the rest, and accept queues */
	struct list_head listeners;	/* changed under both locks */
	u64 turns;			/* requests so far */
};

struct sdp_listener {
	/* Fixed while it listens. */
	struct sdp_port *port;
	struct sock *sk;
	union sdp_addr addr;
	bool dual_stack;
	bool strict;			/* TCP does not listen on the port */
	u8 reuse;			/* sk_reuse, while the port is lent */

	struct list_head node;		/* empty once it is closing */
	struct list_head handshakes;
	struct list_head ready;
	u64 turn;			/* port.turns at its last request */
	unsigned int backlog;
	unsigned int children;		/* on both lists */
	unsigned int acceptable;	/* on @ready; read without the lock */
};

/* port.c */
int sdp_port_init(void);
void sdp_port_exit(void);
int sdp_port_claim(struct sock *sk, const union sdp_addr *addr,
		   int (*claim)(struct sock *sk, void *arg), void *arg);
int sdp_port_join(struct sdp_listener *listener);
void sdp_port_leave(struct sdp_listener *listener);

/* backlog.c */
int sdp_listener_match(const struct sdp_listener *listener,
		       const union sdp_addr *addr, int ifindex, u8 transport);
bool sdp_backlog_request(struct sdp_port *port, struct sdp_request *req);
struct sdp_conn *sdp_backlog_pop(struct sdp_listener *listener);
void sdp_backlog_purge(struct sdp_listener *listener);

#endif /* _SDP_SOCK_PORT_H */
