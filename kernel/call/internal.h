/* SPDX-License-Identifier: GPL-2.0 */
/* Shared among the files of the call layer. All need sdp_conn.lock. */
#ifndef _SDP_CALL_INTERNAL_H
#define _SDP_CALL_INTERNAL_H

#include "call.h"
#include "conn/stream.h"

/* zcopy_send.c */
ssize_t sdp_zcopy_send(struct sdp_conn *conn, struct sdp_call *call);

/* zcopy_recv.c */
int sdp_zcopy_recv(struct sdp_conn *conn, struct sdp_call *call);
void sdp_zcopy_fetch(struct sdp_conn *conn);
void sdp_zcopy_read_ahead(struct sdp_conn *conn, const struct sdp_call *call);
bool sdp_zcopy_should_advertise(struct sdp_conn *conn, struct sdp_call *call);
int sdp_zcopy_recv_write(struct sdp_conn *conn, struct sdp_call *call);

/* pin.c */
struct sdp_piece *sdp_piece_pin(struct sdp_conn *conn, struct sdp_call *call,
				size_t len, bool dest);
bool sdp_call_reap(struct sdp_conn *conn, struct sdp_call *call);
void sdp_call_abandon(struct sdp_call *call);

/* wait.c */
int sdp_call_wait(struct sdp_conn *conn, struct sdp_call *call);
int sdp_call_wait_killable(struct sdp_conn *conn, struct sdp_call *call);
bool sdp_call_wait_briefly(struct sdp_conn *conn, struct sdp_call *call);
int sdp_call_wait_read(struct sdp_conn *conn, struct sdp_call *call);
bool sdp_call_wait_owed(struct sdp_conn *conn, struct sdp_call *call);
int sdp_call_wait_pieces(struct sdp_conn *conn, struct sdp_call *call);
int sdp_send_wait_turn(struct sdp_conn *conn, struct sdp_call *call);
int sdp_send_wait_space(struct sdp_conn *conn, struct sdp_call *call);

/* Wake the calls that wait to own a direction. */
static inline void sdp_conn_wake_contenders(struct sdp_conn *conn)
{
	if (conn->contended)
		sdp_conn_wake_sleepers(conn);
	conn->contended = false;
}

/* Become the only writer. */
static inline int sdp_send_own(struct sdp_conn *conn, struct sdp_call *call)
{
	int err = conn->tx.owner ? sdp_send_wait_turn(conn, call) : 0;

	if (!err)
		conn->tx.owner = current;
	return err;
}

static inline void sdp_conn_disown(struct sdp_conn *conn,
				   const struct task_struct **owner)
{
	*owner = NULL;
	sdp_conn_wake_contenders(conn);
}

/* Return: 0 if the send queue may be added to; -EPIPE; or -SDP_EANCHOR. */
static inline int sdp_send_error(const struct sdp_conn *conn)
{
	u8 sender = conn->anchor.tx.state;

	if (conn->state != SDP_CONN_OPEN || READ_ONCE(conn->sk->sk_err) ||
	    READ_ONCE(conn->sk->sk_state) == TCP_CLOSE ||
	    (conn->shutdown & SEND_SHUTDOWN))
		return -EPIPE;
	if (sender == SDP_SENDER_PLAIN || sender == SDP_SENDER_RETURNING)
		return -SDP_EANCHOR;
	return 0;
}

/* The bytes that the send queue may still grow by. */
static inline u32 sdp_send_space(struct sdp_conn *conn)
{
	u32 sndbuf, lowat = tcp_notsent_lowat(tcp_sk(conn->sk));

	sdp_conn_note_pressure(conn);
	sndbuf = sdp_conn_sndbuf(conn);
	return min(sndbuf - min(sndbuf, conn->tx.mem),
		   lowat - min(lowat, sdp_tx_unsent(&conn->tx)));
}

/* The length of the user's next contiguous range. */
static inline size_t sdp_call_segment(struct sdp_call *call)
{
	/* Steps over empty segments. */
	iov_iter_advance(call->iter, 0);
	return iov_iter_single_seg_count(call->iter);
}

/* The call steps over the piece now; sdp_call_reap() takes back any excess. */
static inline void sdp_call_add(struct sdp_call *call, struct sdp_piece *piece)
{
	list_add_tail(&piece->call_node, &call->pieces);
	iov_iter_advance(call->iter, piece->span.len);
}

#endif /* _SDP_CALL_INTERNAL_H */
