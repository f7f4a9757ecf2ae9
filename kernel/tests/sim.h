/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two simulated hosts for the tests. Their connections are driven as conn/
 * drives them, and their free links as link/ does. Between them are a model of
 * TCP and a strict model of a reliable-connected QP.
 */
#ifndef _SDP_TESTS_SIM_H
#define _SDP_TESTS_SIM_H

#include <kunit/test.h>
#include <linux/prandom.h>

#include "proto/anchor.h"
#include "proto/lease.h"

#define SDP_SIM_OP_BYTES	160	/* bounds every buffer and piece */
#define SDP_SIM_OPS		64
#define SDP_SIM_PIECES		(SDP_MAX_ADVERTS + 2)
#define SDP_SIM_HELD		(2 * SDP_SIM_PIECES)	/* and retained ones */
#define SDP_SIM_READS		3
#define SDP_SIM_TCP_BYTES	128
#define SDP_SIM_LINKS		3
#define SDP_SIM_ENDS		4	/* of two connections at a time */

/* What is in flight is lost or lands, and both ends are told or only one is. */
#define SDP_SIM_FAILURES	6

/* What the runs must be seen to have gone through. */
enum sdp_sim_sight {
	/* On one link. */
	SDP_SAW_DATA,
	SDP_SAW_READ,
	SDP_SAW_WRITE,
	SDP_SAW_INLINE_BYTE,
	SDP_SAW_URGENT_BYTE,
	SDP_SAW_LAST_CREDIT,
	SDP_SAW_TIMED_UPDATE,
	SDP_SAW_ALL_ADVERTS_OUT,
	SDP_SAW_SRC_AVAIL_CROSSES_SEND_SM,
	SDP_SAW_SRC_AVAIL_CROSSES_SINK_AVAIL,
	SDP_SAW_SRC_AVAIL_MEETS_DECLINE,
	SDP_SAW_SRC_CANCEL_CROSSES_ANSWER,
	SDP_SAW_SRC_CANCEL_MEETS_READ,
	SDP_SAW_SRC_CANCEL_ANSWERED_BY_SEND_SM,
	SDP_SAW_SRC_CANCEL_ANSWERED_BY_SINK_AVAIL,
	SDP_SAW_SINK_AVAIL_OVER_OFFERS,
	SDP_SAW_SINK_AVAIL_OVER_PART_READ,
	SDP_SAW_STALE_SINK_AVAIL,
	SDP_SAW_STALE_SINK_AVAIL_MEETS_ADVERTS,
	SDP_SAW_DATA_RETIRES_SINK_AVAIL,
	SDP_SAW_DETACH_RETIRES_SINK_AVAIL,
	SDP_SAW_SINK_AVAIL_CROSSES_DETACH,
	SDP_SAW_SINK_CANCEL_CROSSES_ANSWER,
	SDP_SAW_SINK_CANCEL_MEETS_WRITE,
	SDP_SAW_SINK_CANCEL_ACKED,
	SDP_SAW_MSEQ_WRAPS,
	SDP_SAW_NON_DISCARDS_WRAPS,
	SDP_SAW_NON_DISCARDS_WRAPS_BACK,

	/* Between paths. */
	SDP_SAW_TCP,
	SDP_SAW_PULL,
	SDP_SAW_RECORD,
	SDP_SAW_RECORD_IN_PARTS,
	SDP_SAW_UNMARKED_BYTE,
	SDP_SAW_URGENT_BYTE_AT_FENCE,
	SDP_SAW_FIN_AT_FENCE,
	SDP_SAW_SWITCH_MEETS_FENCE,
	SDP_SAW_SWITCH_CROSSES_DETACH,
	SDP_SAW_SWITCH_OVERTAKEN,
	SDP_SAW_READY_FOR_WAITING,
	SDP_SAW_READY_FOR_OLD_FENCE,
	SDP_SAW_RETURNING_BESIDE_LINK,
	SDP_SAW_ATTACHES_TIE,
	SDP_SAW_ATTACH_SUPERSEDED,
	SDP_SAW_ATTACH_MEETS_DETACH,
	SDP_SAW_ATTACH_REPLACES_LINK,
	SDP_SAW_STALE_ACCEPTANCE,
	SDP_SAW_DETACH_AWAITS_ACK,
	SDP_SAW_LEFTOVER,
	SDP_SAW_LINK_REUSED,

	/* Around the loss of a link. */
	SDP_SAW_LOSS_IN_DATA,
	SDP_SAW_LOSS_IN_READ,
	SDP_SAW_LOSS_IN_WRITE,
	SDP_SAW_LOSS_IN_SWITCH,
	SDP_SAW_LOSS_IN_DETACH,
	SDP_SAW_LOSS_AFTER_SHUTDOWN,
	SDP_SAW_LOSS_BEFORE_READY,
	SDP_SAW_LOSS_BEFORE_RETURN,
	SDP_SAW_RECORD_TELLS_OF_LOSS,
	SDP_SAW_REPEAT,
	SDP_SAW_URGENT_BYTE_REPEATED,
	SDP_SAW_SWITCH_MEETS_REPEAT,
	SDP_SAW_PIECE_SKIPPED,
	SDP_SAW_PART_SKIPPED,
	SDP_SIM_SIGHTS
};

struct sdp_sim_plan {
	u32 ring_min, ring_max;
	u32 adverts_min, adverts_max;
	u32 wrap;		/* if set, counters start just below this + 1 */
	u32 stream_max;		/* bytes in each direction */
	bool sweep;		/* a link is failed after every step */
	bool restless;		/* links come and go all the time */
	u64 unseen;		/* the sights that need not come up */
};

/* A Send or an RDMA Write. */
struct sdp_sim_op {
	struct sdp_advert to;	/* for a Send, any key is to be invalidated */
	u32 pos;		/* of a Write's bytes in the stream */
	bool write;
	u8 bytes[SDP_SIM_OP_BYTES];
};

/* One direction. Its ops are posted, land and are polled, in that order. */
struct sdp_sim_wire {
	struct sdp_sim_op *ops;
	u32 posted;
	u32 landed;
	u32 polled;
	u32 depth;		/* of the send queue */
	u32 recvs;		/* empty buffers at the far end */
};

/* One host's end of a link. */
struct sdp_sim_port {
	struct sdp_sim *sim;
	struct sdp_sim_link *link;
	struct sdp_sim_port *peer;
	struct sdp_sim_end *user;
	struct sdp_sim_end *asker;
	struct sdp_sim_wire wire;	/* towards the peer */
	struct sdp_credit credit;
	struct sdp_lease lease;
	struct sdp_hello theirs;
	u32 buf_size;
	u32 non_discards;		/* where its attachments start */
	u32 last_conn;			/* the number of its last user's */
	bool alive;
	bool slow;			/* a storm does not poll it */
	bool deaf;			/* its user gets no news of a failure */
};

struct sdp_sim_link {
	struct sdp_sim_port ports[2];
	bool down;		/* nothing more lands */
	bool lost;		/* by accident */
};

/* One direction of TCP. Bytes are written, arrive and are read. */
struct sdp_sim_tcp {
	u8 bytes[SDP_SIM_TCP_BYTES];
	bool urgent[SDP_SIM_TCP_BYTES];
	u32 written;
	u32 arrived;
	u32 read;
	u32 window;
	bool slow;		/* a storm delivers nothing */
	bool fin;
	bool fin_arrived;
};

/* A part of the send queue. Stream positions start anywhere, and wrap. */
struct sdp_sim_piece {
	struct sdp_advert mr;	/* exposed while it has a key */
	u32 mr_pos;
	u32 pos;
	u32 left;
	u32 unacked;		/* bytes before @pos that are retained */
	bool copy;
	bool urgent;
};

struct sdp_sim_tx {
	struct sdp_sim_piece pieces[SDP_SIM_HELD];
	struct sdp_sim_piece retained[SDP_SIM_HELD];	/* wholly sent */
	u8 data_len[SDP_SIM_OPS];	/* retained, by the MSeq of its Data */
	u8 record[SDP_RECORD_LEN];
	u32 count;
	u32 retained_count;
	u32 other_bytes;	/* retained, but written or in a SrcAvail */
	u32 advertised;		/* how many pieces, from the first */
	u32 pos;		/* the end of what is queued */
	u32 end;
	u32 marks;		/* the sum of the urgent bytes' positions */
	u32 record_left;	/* bytes of @record that TCP has to take */
	u32 data_seq;		/* the MSeq that is @unacked */
	bool unacked;
	bool writing;		/* an RdmaWrCompl has yet to be sent */
	bool shutdown;
};

struct sdp_sim_rx {
	struct sdp_advert reads[SDP_SIM_READS];
	struct sdp_advert advert;	/* our SinkAvail; exposed with a key */
	u8 sink_bytes[SDP_SIM_OP_BYTES];
	u32 sink_written;
	u32 read_count;
	u32 pos;
	u32 unread;
	u32 budget;
	u32 ring;
	u32 marks;
	bool signalled;		/* of an urgent byte that is still to come */
	bool stalled;
	bool eof;
};

struct sdp_sim_end {
	struct sdp_sim *sim;
	struct sdp_sim_end *peer;
	struct sdp_sim_port *port;	/* attached */
	struct sdp_sim_port *asking;
	struct sdp_anchor anchor;
	struct sdp_engine engine;	/* valid with a @port */
	struct sdp_sim_tcp tcp;		/* towards the peer */
	struct sdp_sim_tx tx;
	struct sdp_sim_rx rx;
	u32 conn;			/* its number, which is its name */
	u8 host;
	bool dying;			/* its @port counts for nothing */
};

struct sdp_sim {
	struct kunit *test;
	const struct sdp_sim_plan *plan;
	struct sdp_sim_end ends[SDP_SIM_ENDS];	/* odd: on host 1 */
	struct sdp_sim_link links[SDP_SIM_LINKS];
	struct sdp_sim_op *ops[SDP_SIM_LINKS][2];
	struct rnd_state random;
	u32 seed;
	u32 last_key;
	u32 last_conn;
	u32 progress;		/* grows when bytes arrive or are consumed */
	u32 activity;		/* grows with anything that moves */
	u32 updates;		/* credit updates in a row */
	bool crowded;		/* two connections are open at a time */
	bool storm;
	u32 saw[SDP_SIM_SIGHTS];
};

static inline void sdp_sim_require(struct sdp_sim *sim, bool ok,
				   const char *otherwise)
{
	if (!ok)
		KUNIT_ASSERT_TRUE_MSG(sim->test, ok, "seed %u: %s", sim->seed,
				      otherwise);
}

static inline void sdp_sim_accept(struct sdp_sim *sim, enum sdp_fault fault,
				  const struct sdp_msg *msg)
{
	if (fault)
		KUNIT_ASSERT_EQ_MSG(sim->test, fault, SDP_FAULT_NONE,
				    "seed %u: MID %#x", sim->seed, msg->mid);
}

static inline u32 sdp_sim_between(struct sdp_sim *sim, u32 low, u32 high)
{
	return low + prandom_u32_state(&sim->random) % (high - low + 1);
}

static inline bool sdp_sim_one_in(struct sdp_sim *sim, u32 n)
{
	return sdp_sim_between(sim, 1, n) == 1;
}

/* For what would hide a deadlock if it went on for ever. */
static inline bool sdp_sim_mishap(struct sdp_sim *sim, u32 n)
{
	return sim->storm && sdp_sim_one_in(sim, n);
}

/* Return: all of @len, or a part. */
static inline u32 sdp_sim_some(struct sdp_sim *sim, u32 len)
{
	return sdp_sim_one_in(sim, 3) ? sdp_sim_between(sim, 1, len) : len;
}

/* Return: where a counter starts, up to @lead before the plan's wrap. */
static inline u32 sdp_sim_counter(struct sdp_sim *sim, u32 lead)
{
	u32 wrap = sim->plan->wrap;

	return wrap ? wrap - sdp_sim_between(sim, 0, lead) : 0;
}

/* Short writes let a direction get back to TCP soon, and switch again. */
static inline u32 sdp_sim_write_max(const struct sdp_sim *sim)
{
	return sim->plan->restless ? 4 : SDP_SIM_OP_BYTES;
}

static inline bool sdp_sim_is_closed(const struct sdp_sim_end *end)
{
	return end->tcp.fin && end->rx.eof;
}

static inline bool sdp_sim_is_live(const struct sdp_sim_end *end)
{
	return end->port && !end->dying;
}

/* Is a link attached, whose messages are still the engine's? */
static inline bool sdp_sim_is_running(const struct sdp_sim_end *end)
{
	return sdp_sim_is_live(end) && !sdp_engine_finished(&end->engine);
}

static inline bool sdp_sim_queue_has_room(const struct sdp_sim_end *end)
{
	return end->rx.unread < end->rx.budget;
}

static inline bool sdp_sim_retains(const struct sdp_sim_end *end)
{
	const struct sdp_sim_tx *tx = &end->tx;

	return tx->retained_count || (tx->count && tx->pieces->unacked);
}

/* sim_conn.c */
void sdp_sim_connect(struct sdp_sim_end *ends);
bool sdp_sim_prepare(struct sdp_sim_end *end, struct sdp_attach *ours);
void sdp_sim_attach(struct sdp_sim_port *port, const struct sdp_attach *theirs,
		    struct sdp_attach *reply);
bool sdp_sim_answered(struct sdp_sim_end *end, struct sdp_sim_port *port,
		      const struct sdp_attach *reply);
void sdp_sim_detach(struct sdp_sim_end *end);
void sdp_sim_flush(struct sdp_sim_end *end);

/* sim_link.c */
void sdp_sim_fill(u8 *bytes, u32 pos, u32 len);
struct sdp_advert sdp_sim_expose(struct sdp_sim *sim, u32 len);
bool sdp_sim_has_room(const struct sdp_sim_port *port);
void sdp_sim_post_recv(struct sdp_sim_port *port);
void sdp_sim_post_send(struct sdp_sim_port *port, const struct sdp_msg *msg,
		       u32 pos);
void sdp_sim_post_write(struct sdp_sim_port *port, const struct sdp_advert *to,
			u32 pos);
void sdp_sim_land(struct sdp_sim_port *port);
void sdp_sim_fetch(struct sdp_sim_end *end, const struct sdp_advert *from,
		   u8 *bytes);

/* sim_loss.c */
void sdp_sim_fail(struct sdp_sim_link *link, u32 how);
void sdp_sim_stop(struct sdp_sim_end *end);
void sdp_sim_lost(struct sdp_sim_end *end);
void sdp_sim_time_out(struct sdp_sim_end *end);

/* sim_pool.c */
void sdp_sim_ask(struct sdp_sim_end *end);
void sdp_sim_destroy(struct sdp_sim_port *port);
void sdp_sim_expire(struct sdp_sim_port *port);
void sdp_sim_take(struct sdp_sim_port *port, u32 batch);
void sdp_sim_poll(struct sdp_sim_port *port);

/* sim_retain.c */
void sdp_sim_retain(struct sdp_sim_end *end, u32 len,
		    const struct sdp_msg *msg);
u32 sdp_sim_oldest(const struct sdp_sim_end *end);
void sdp_sim_acknowledged(struct sdp_sim_end *end, u32 seq);
bool sdp_sim_taken(struct sdp_sim_end *end, u32 len);
u32 sdp_sim_recall(struct sdp_sim_end *end);
void sdp_sim_skip(struct sdp_sim_end *end, u32 len);

/* sim_rx.c */
void sdp_sim_refill(struct sdp_sim_end *end);
void sdp_sim_deliver(struct sdp_sim_end *end, const u8 *bytes, u32 len,
		     enum sdp_sim_sight how);
void sdp_sim_receive(struct sdp_sim_end *end, const struct sdp_msg *msg,
		     const u8 *payload);
void sdp_sim_read(struct sdp_sim_end *end);
void sdp_sim_read_done(struct sdp_sim_end *end);
void sdp_sim_sink_avail(struct sdp_sim_end *end);

/* sim_tcp.c */
u32 sdp_sim_tcp_write(struct sdp_sim_end *end, u32 pos, u32 len, bool urgent);
void sdp_sim_tcp_transmit(struct sdp_sim_end *end);
void sdp_sim_tcp_arrive(struct sdp_sim_end *end);
void sdp_sim_tcp_read(struct sdp_sim_end *end);
void sdp_sim_pull(struct sdp_sim_end *end);

/* sim_tx.c */
void sdp_sim_write(struct sdp_sim_end *end);
void sdp_sim_cancel(struct sdp_sim_end *end);
void sdp_sim_unpin(struct sdp_sim_end *end);
bool sdp_sim_moved(struct sdp_sim_end *end, u32 len);
void sdp_sim_source_event(struct sdp_sim_end *end,
			  const struct sdp_event *event);
void sdp_sim_transmit(struct sdp_sim_end *end);

/* sim_watch.c */
void sdp_sim_watch(struct sdp_sim_end *end, const struct sdp_msg *msg);
void sdp_sim_watch_loss(struct sdp_sim_end *end);

#endif /* _SDP_TESTS_SIM_H */
