/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The data calls of a connection. This layer runs in the calling task, and may
 * sleep. It holds sdp_conn.lock, but drops it to wait, to pin and to take a
 * page fault, so that a stuck program never keeps the peer from being answered.
 */
#ifndef _SDP_CALL_CALL_H
#define _SDP_CALL_CALL_H

#include "conn/conn.h"

/* One sendmsg() or recvmsg() in progress. */
struct sdp_call {
	struct sock *sk;
	struct iov_iter *iter;
	int flags;
	long timeo;
	bool hurried;			/* by its time-out or a signal */
	long overtime;			/* jiffies waited since */
	long killed_for;		/* jiffies waited since SIGKILL */
	u64 spin_until;			/* for SO_BUSY_POLL, by local_clock() */
	u32 threshold;			/* 0: no ZCopy */
	u8 mode;			/* enum sdp_zcopy_mode */
	bool adaptive;			/* ZCopy is used only if it pays */
	bool slower;			/* it has been found not to */
	bool by_reference;		/* its pages may be sent later */
	bool needs_tcp;			/* so a send must queue nothing */
	bool sink_avail_failed;		/* so do not try that again */
	struct ubuf_info *uarg;		/* of MSG_ZEROCOPY */
	size_t done;
	size_t target;			/* bytes that a receive waits for */
	size_t peeked;			/* queued bytes that it has passed */
	struct list_head pieces;	/* its pinned ranges, in stream order */
};

/* sendmsg.c */
size_t sdp_call_send_fast(struct sdp_conn *conn, struct iov_iter *iter);
int sdp_call_send(struct sdp_conn *conn, struct sdp_call *call);

/* recvmsg.c */
size_t sdp_call_recv_fast(struct sdp_conn *conn, struct iov_iter *iter);
int sdp_call_recv(struct sdp_conn *conn, struct sdp_call *call);
u32 sdp_call_inq(struct sdp_conn *conn);
int sdp_call_recv_urgent(struct sdp_conn *conn, struct msghdr *msg, int flags);

#endif /* _SDP_CALL_CALL_H */
