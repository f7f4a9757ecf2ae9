/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A simulated connection for the tests: two engines, each driven as conn/
 * drives it, and between them a strict model of a reliable-connected QP.
 */
#ifndef _SDP_TESTS_SIM_H
#define _SDP_TESTS_SIM_H

#include <kunit/test.h>
#include <linux/prandom.h>

#include "proto/engine.h"

#define SDP_SIM_OP_BYTES	160	/* bounds every buffer and piece */
#define SDP_SIM_OPS		64
#define SDP_SIM_PIECES		(SDP_MAX_ADVERTS + 2)
#define SDP_SIM_READS		3

/* What the runs must be seen to have gone through. */
enum sdp_sim_sight {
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
	SDP_SAW_DISCONN_RETIRES_SINK_AVAIL,
	SDP_SAW_SINK_AVAIL_CROSSES_DISCONN,
	SDP_SAW_SINK_CANCEL_CROSSES_ANSWER,
	SDP_SAW_SINK_CANCEL_MEETS_WRITE,
	SDP_SAW_SINK_CANCEL_ACKED,
	SDP_SAW_DISCONNS_CROSS,
	SDP_SAW_MSEQ_WRAPS,
	SDP_SAW_NON_DISCARDS_WRAPS,
	SDP_SAW_NON_DISCARDS_WRAPS_BACK,
	SDP_SIM_SIGHTS
};

/* A Send or an RDMA Write. */
struct sdp_sim_op {
	struct sdp_advert to;	/* for a Send, any key is to be invalidated */
	bool write;
	u8 bytes[SDP_SIM_OP_BYTES];
};

/* One direction. Its ops are posted, land and are polled, in that order. */
struct sdp_sim_wire {
	struct sdp_sim_op ops[SDP_SIM_OPS];
	u32 posted;
	u32 landed;
	u32 polled;
	u32 depth;		/* of the send queue */
	u32 recvs;		/* empty buffers at the far end */
};

/* A part of the send queue. Stream positions start anywhere, and wrap. */
struct sdp_sim_piece {
	struct sdp_advert mr;	/* exposed while it has a key */
	u32 mr_pos;
	u32 pos;
	u32 left;
	bool copy;
	bool urgent;
};

struct sdp_sim_tx {
	struct sdp_sim_piece pieces[SDP_SIM_PIECES];
	u32 count;
	u32 advertised;		/* how many pieces, from the first */
	u32 pos;		/* the end of what is queued */
	u32 end;
	u32 marks;		/* the sum of the urgent bytes' positions */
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
	struct sdp_engine engine;
	struct sdp_credit credit;
	struct sdp_sim_wire wire;	/* towards the peer */
	struct sdp_sim_tx tx;
	struct sdp_sim_rx rx;
	u8 max_adverts;
};

struct sdp_sim {
	struct kunit *test;
	struct sdp_sim_end ends[2];
	struct rnd_state random;
	u32 seed;
	u32 last_key;
	u32 progress;		/* grows when bytes arrive or are consumed */
	u32 updates;		/* credit updates in a row */
	bool finished;
	u32 saw[SDP_SIM_SIGHTS];
};

static inline void sdp_sim_require(struct sdp_sim *sim, bool ok,
				   const char *otherwise)
{
	KUNIT_ASSERT_TRUE_MSG(sim->test, ok, "seed %u: %s", sim->seed,
			      otherwise);
}

static inline u32 sdp_sim_between(struct sdp_sim *sim, u32 low, u32 high)
{
	return low + prandom_u32_state(&sim->random) % (high - low + 1);
}

static inline bool sdp_sim_one_in(struct sdp_sim *sim, u32 n)
{
	return sdp_sim_between(sim, 1, n) == 1;
}

/* sim_link.c */
void sdp_sim_fill(u8 *bytes, u32 pos, u32 len);
struct sdp_advert sdp_sim_expose(struct sdp_sim *sim, u32 len);
bool sdp_sim_has_room(const struct sdp_sim_end *end);
void sdp_sim_post_send(struct sdp_sim_end *end, const struct sdp_msg *msg,
		       u32 pos);
void sdp_sim_post_write(struct sdp_sim_end *end, const struct sdp_advert *to,
			u32 pos);
void sdp_sim_land(struct sdp_sim_end *end);
void sdp_sim_fetch(struct sdp_sim_end *end, const struct sdp_advert *from,
		   u8 *bytes);

/* sim_tx.c */
void sdp_sim_write(struct sdp_sim_end *end);
void sdp_sim_cancel(struct sdp_sim_end *end);
void sdp_sim_answered(struct sdp_sim_end *end, const struct sdp_event *event);
void sdp_sim_transmit(struct sdp_sim_end *end);

/* sim_rx.c */
void sdp_sim_refill(struct sdp_sim_end *end);
void sdp_sim_flush(struct sdp_sim_end *end);
void sdp_sim_poll(struct sdp_sim_end *end);
void sdp_sim_read(struct sdp_sim_end *end);
void sdp_sim_read_done(struct sdp_sim_end *end);
void sdp_sim_sink_avail(struct sdp_sim_end *end);

#endif /* _SDP_TESTS_SIM_H */
