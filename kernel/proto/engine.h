/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The protocol state of one end of a connection. The engine moves no bytes,
 * takes no lock and allocates nothing: its user reports what arrived and what
 * it would like, and asks which message to send next. A message that the
 * engine has handed out counts as sent.
 */
#ifndef _SDP_PROTO_ENGINE_H
#define _SDP_PROTO_ENGINE_H

#include "credit.h"

#define SDP_MAX_ADVERTS		8

/* A request that the peer has to hear of. */
enum sdp_step {
	SDP_STEP_NONE,
	SDP_STEP_DUE,
	SDP_STEP_SENT,
};

/* The sending half: its SrcAvails, and the SinkAvails that it holds. */
struct sdp_source {
	struct {
		u32 mseq;
		u32 left;
	} adverts[SDP_MAX_ADVERTS];	/* oldest first, as are the next */
	struct sdp_advert targets[SDP_MAX_ADVERTS];
	u32 written;		/* into the oldest target */
	u32 non_discards;
	u32 max_payload;	/* of a Data message */
	u8 count;
	u8 target_count;
	u8 max;			/* adverts that the peer can hold */
	u8 mode;
	u8 cancel;		/* enum sdp_step */
	bool pipe_wanted;
	bool close_due;		/* RdmaWrCompl */
	bool cancel_ack_due;
};

/* A SrcAvail at the sink. Offsets: reported <= read <= claimed <= len. */
struct sdp_offer {
	struct sdp_advert advert;
	u32 claimed;
	u32 read;
	u32 reported;
};

/*
 * The receiving half: the SrcAvails that it holds, oldest first, or else its
 * SinkAvail. A second SinkAvail would leave a gap in the reader's buffer
 * whenever the first was retired short.
 */
struct sdp_sink {
	struct sdp_offer offers[SDP_MAX_ADVERTS];
	u64 unclaimed;
	u32 decline_seq;
	u32 lent;		/* the SinkAvail's length; 0 without one */
	u32 non_discards;
	u8 recall;		/* enum sdp_step: SinkAvailCancel */
	u8 count;
	u8 reads;		/* RDMA Reads in flight */
	u8 mode;
	u8 decline;		/* enum sdp_step */
};

struct sdp_engine {
	struct sdp_credit credit;
	struct sdp_source source;
	struct sdp_sink sink;
	u32 buf_size;		/* of our receive buffers */
	u32 disconn_seq;
	u32 peer_disconn_seq;
	u8 disconn;		/* enum sdp_step, as are the next three */
	u8 abort;
	u8 probe;
	u8 urgent;
	bool peer_disconn;
	bool peer_urgent;	/* announced, and not yet here */
	bool muted;		/* the active side speaks first */
	bool update_due;
	bool size_ack_due;
};

/* What a message means to the engine's user, beyond its payload. */
struct sdp_event {
	u32 taken;		/* bytes of our oldest SrcAvail were read */
	bool finished;		/* and those were its last */
	bool declined;		/* all our SrcAvails are void */
	bool withdrawn;		/* or give way to a SinkAvail */
	bool offered;		/* there is more to read */
	bool returned;		/* our SinkAvail is retired, */
	u32 filled;		/* with this much written into it */
	bool urgent;		/* a new urgent byte is here or coming */
	bool eof;
	bool reset;
};

/* engine.c */
void sdp_engine_init(struct sdp_engine *e, u32 buf_size);
void sdp_engine_hello(struct sdp_engine *e, struct sdp_hello *ours);
void sdp_engine_start(struct sdp_engine *e, const struct sdp_hello *theirs,
		      bool active);
enum sdp_fault sdp_engine_receive(struct sdp_engine *e,
				  const struct sdp_msg *msg,
				  struct sdp_event *event);
bool sdp_engine_next_control(struct sdp_engine *e, struct sdp_msg *msg);
bool sdp_engine_next_idle(struct sdp_engine *e, struct sdp_msg *msg);
bool sdp_engine_may_send_data(const struct sdp_engine *e);
void sdp_engine_send_data(struct sdp_engine *e, u32 len, bool urgent,
			  struct sdp_msg *msg);
bool sdp_engine_may_advertise(const struct sdp_engine *e);
void sdp_engine_advertise(struct sdp_engine *e,
			  const struct sdp_advert *advert, struct sdp_msg *msg);
bool sdp_engine_may_lend(const struct sdp_engine *e);
void sdp_engine_lend(struct sdp_engine *e, const struct sdp_advert *advert,
		     struct sdp_msg *msg);
bool sdp_engine_finished(const struct sdp_engine *e);

/* source.c */
bool sdp_source_is_quiet(const struct sdp_source *s);
bool sdp_source_has_room(const struct sdp_source *s);
u32 sdp_source_inline_len(const struct sdp_source *s);
void sdp_source_sent(struct sdp_source *s, const struct sdp_msg *msg);
void sdp_source_cancel(struct sdp_source *s);
bool sdp_source_target(const struct sdp_source *s, struct sdp_advert *next);
void sdp_source_wrote(struct sdp_source *s, u32 len);
void sdp_source_close_target(struct sdp_source *s);
bool sdp_source_next(struct sdp_source *s, struct sdp_msg *msg);
enum sdp_fault sdp_source_receive(struct sdp_source *s,
				  const struct sdp_msg *msg,
				  struct sdp_event *event);

/* sink.c */
bool sdp_sink_peek(const struct sdp_sink *s, struct sdp_advert *next);
void sdp_sink_claim(struct sdp_sink *s, u32 len);
void sdp_sink_read_done(struct sdp_sink *s, u32 len);
void sdp_sink_decline(struct sdp_sink *s);
bool sdp_sink_may_lend(const struct sdp_sink *s);
void sdp_sink_lend(struct sdp_sink *s, struct sdp_msg *msg);
void sdp_sink_recall(struct sdp_sink *s);
bool sdp_sink_next(struct sdp_sink *s, u32 mseq, struct sdp_msg *msg);
enum sdp_fault sdp_sink_receive(struct sdp_sink *s, const struct sdp_msg *msg,
				struct sdp_event *event);

static inline void sdp_step_request(u8 *step)
{
	if (*step == SDP_STEP_NONE)
		*step = SDP_STEP_DUE;
}

/* More receive buffers have been posted. */
static inline void sdp_engine_posted(struct sdp_engine *e, unsigned int bufs)
{
	e->credit.posted += bufs;
}

/* The last byte of the stream has been handed to the engine. */
static inline void sdp_engine_shutdown(struct sdp_engine *e)
{
	sdp_step_request(&e->disconn);
}

static inline void sdp_engine_abort(struct sdp_engine *e)
{
	sdp_step_request(&e->abort);
}

/* Ask the peer for a sign of life, unless it still owes one. */
static inline void sdp_engine_probe(struct sdp_engine *e)
{
	sdp_step_request(&e->probe);
}

/* ZCopy is about to be used: go to Pipelined mode if the peer gains by it. */
static inline void sdp_engine_pipeline(struct sdp_engine *e)
{
	e->source.pipe_wanted |= e->source.max > 1;
}

/* An urgent byte is queued: tell the peer even if the stream is stuck. */
static inline void sdp_engine_urgent(struct sdp_engine *e)
{
	sdp_step_request(&e->urgent);
}

/* Should a timer call sdp_engine_timeout() soon? */
static inline bool sdp_engine_wants_timer(const struct sdp_engine *e)
{
	return sdp_credit_update(&e->credit) == SDP_UPDATE_LATER;
}

static inline void sdp_engine_timeout(struct sdp_engine *e)
{
	if (sdp_engine_wants_timer(e))
		e->update_due = true;
}

#endif /* _SDP_PROTO_ENGINE_H */
