/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Sockets Direct Protocol: address families and socket options.
 *
 * Numbers here never change, and enums and structs only grow at the end.
 */
#ifndef _UAPI_LINUX_SDP_H
#define _UAPI_LINUX_SDP_H

#include <linux/types.h>

/* For socket() alone: addresses stay AF_INET and AF_INET6. */
#define AF_SDP			27
#define AF_INET_SDP		27
#define AF_INET6_SDP		28
#define PF_SDP			AF_SDP
#define PF_INET_SDP		AF_INET_SDP
#define PF_INET6_SDP		AF_INET6_SDP

/* Options at level SOL_TCP, where historic SDP had them. */
#define SDP_ZCOPY_THRESH	80	/* int: 0 (off), or 4096 to 1048576 */
#define SDP_LAST_BIND_ERR	81	/* int, read only: 0 or -errno */

/* As TCP_ULP, it gives a plain TCP socket the policy SDP_POLICY_BOTH. */
#define SDP_ULP_NAME		"sdp"

#define SOL_SDP			1025

/* Options at level SOL_SDP. */
#define SDP_POLICY		1	/* int: enum sdp_policy */
#define SDP_INFO		2	/* struct sdp_info, read only */
#define SDP_ZCOPY_MODE		3	/* int: enum sdp_zcopy_mode */
#define SDP_UNSEEN_CONNECT	4	/* int: enum sdp_unseen */
#define SDP_UNSEEN_LISTEN	5	/* int: enum sdp_unseen */

/* May change until listen() or connect(). */
enum sdp_policy {
	SDP_POLICY_SDP,			/* RDMA or an error; the default */
	SDP_POLICY_BOTH,		/* TCP, and RDMA while it is busy */
	SDP_POLICY_TCP,			/* plain TCP */
};

/*
 * For a library that sets SDP_POLICY just before each connect or listen: what
 * becomes of a "both" socket if the call goes round it, as io_uring's does.
 */
enum sdp_unseen {
	SDP_UNSEEN_BOTH,		/* nothing; the default */
	SDP_UNSEEN_TCP,			/* it stays on TCP */
	SDP_UNSEEN_SDP,			/* it takes the policy sdp */
	SDP_UNSEEN_FAIL,		/* the call fails with EAFNOSUPPORT */
};

/* How large transfers reach this socket. The receiver always chooses. */
enum sdp_zcopy_mode {
	SDP_ZCOPY_AUTO,			/* the default, which is RDMA Read */
	SDP_ZCOPY_READ,			/* by RDMA Read only */
	SDP_ZCOPY_WRITE,		/* by RDMA Write, if recv() may block */
};

enum sdp_transport {
	SDP_TRANSPORT_NONE,		/* unconnected or listening */
	SDP_TRANSPORT_TCP,
	SDP_TRANSPORT_IB,
	SDP_TRANSPORT_ROCE,
	SDP_TRANSPORT_IWARP,
};

/* Why a socket uses TCP. */
enum sdp_fallback {
	SDP_FALLBACK_NONE,
	SDP_FALLBACK_POLICY,		/* the policy is SDP_POLICY_TCP */
	SDP_FALLBACK_LOOPBACK,		/* a loopback address */
	SDP_FALLBACK_NO_DEVICE,		/* this host has no RDMA device */
	SDP_FALLBACK_NO_ROUTE,		/* TCP's route is not by such a one */
	SDP_FALLBACK_IWARP,		/* it is iWARP, which is off */
	SDP_FALLBACK_NAMESPACE,		/* the device cannot serve this netns */
	SDP_FALLBACK_NO_LISTENER,	/* the server's socket is plain TCP */
	SDP_FALLBACK_NO_RESOURCES,	/* at this end or the other */
	SDP_FALLBACK_TIMEOUT,		/* the peer did not answer in time */
	SDP_FALLBACK_CACHED,		/* nor did it a short while ago */
	SDP_FALLBACK_HANDSHAKE,		/* the answer was not SDP's */
	SDP_FALLBACK_TCP_PEER,		/* the client's socket is plain TCP */
	SDP_FALLBACK_DENIED,		/* by the server's allowed_subnets */
	SDP_FALLBACK_IDLE,		/* it is not busy enough for a link */
	SDP_FALLBACK_NAT,		/* the peer sees other addresses */
	SDP_FALLBACK_IPSEC,		/* IPsec covers it, at either end */
	SDP_FALLBACK_LINK_LOST,		/* its link has failed */
	SDP_FALLBACK_URGENT,		/* it has sent urgent data */
	SDP_FALLBACK_OPTION,		/* an option needs TCP, at either end */
	SDP_FALLBACK_BLOCKED,		/* TCP's own packets do not pass */
	SDP_FALLBACK_UNSEEN,		/* see SDP_UNSEEN_TCP */
};

/* Why a connection has lost a link. */
enum sdp_loss {
	SDP_LOSS_NONE,
	SDP_LOSS_ERROR,			/* the queue pair has failed */
	SDP_LOSS_PEER,			/* the other end has given it up */
	SDP_LOSS_DEVICE,		/* the device, port or address went */
	SDP_LOSS_SILENCE,		/* the peer did not answer */
	SDP_LOSS_STALL,			/* a call could wait no longer */
};

#define SDP_DEVICE_NAME_MAX	64

/**
 * struct sdp_info - what a socket uses, and what it has carried
 * @policy: enum sdp_policy
 * @transport: enum sdp_transport
 * @fallback: enum sdp_fallback
 * @port: port of the RDMA device, from 1; 0 without one
 * @zcopy_threshold: the threshold in force, the socket's own or the sysctl
 * @device: name of the RDMA device; empty without one
 * @bcopy_tx_bytes: stream bytes sent through private buffers
 * @bcopy_rx_bytes: stream bytes received through private buffers
 * @zcopy_read_tx_bytes: stream bytes that the peer fetched by RDMA Read
 * @zcopy_read_rx_bytes: stream bytes fetched by RDMA Read
 * @zcopy_write_tx_bytes: stream bytes sent by RDMA Write
 * @zcopy_write_rx_bytes: stream bytes received by RDMA Write
 * @tcp_tx_bytes: stream bytes sent by TCP
 * @tcp_rx_bytes: stream bytes received by TCP
 * @losses: times that it has lost a link
 * @returns: times that it has got another after that
 * @last_loss: enum sdp_loss
 * @reserved: zeros
 *
 * getsockopt() fills as much as the caller has room for and returns that
 * length, so a program built with a shorter or longer struct keeps working.
 */
struct sdp_info {
	__u8	policy;
	__u8	transport;
	__u8	fallback;
	__u8	port;
	__u32	zcopy_threshold;
	char	device[SDP_DEVICE_NAME_MAX];
	__aligned_u64 bcopy_tx_bytes;
	__aligned_u64 bcopy_rx_bytes;
	__aligned_u64 zcopy_read_tx_bytes;
	__aligned_u64 zcopy_read_rx_bytes;
	__aligned_u64 zcopy_write_tx_bytes;
	__aligned_u64 zcopy_write_rx_bytes;
	__aligned_u64 tcp_tx_bytes;
	__aligned_u64 tcp_rx_bytes;
	__u32	losses;
	__u32	returns;
	__u8	last_loss;
	__u8	reserved[7];
};

#endif /* _UAPI_LINUX_SDP_H */
