/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The protocol state of one end of a link, for as long as it is attached to a
 * connection. The engine moves no bytes, takes no lock and allocates nothing:
 * its user reports what arrived and what it would like, and asks which message
 * to send next. A message that the engine has handed out counts as sent. The
 * connection's lock serialises all calls, and with them the use of the credits.
 */
#ifndef _SDP_PROTO_ENGINE_H
#define _SDP_PROTO_ENGINE_H

#include "credit.h"

#define SDP_MAX_ADVERTS		8

/* How far a message that we have to send has got. */
enum sdp_step {
	SDP_STEP_NONE,
	SDP_STEP_DUE,
	SDP_STEP_SENT,
};

/* The sending half: its SrcAvails, and the SinkAvails that it holds. */
struct sdp_source {
	/* Our outstanding SrcAvails, oldest first. */
	struct {
		u32 mseq;
		u32 left;	/* bytes that the sink has not reported */
	} adverts[SDP_MAX_ADVERTS];
	/* The peer's SinkAvails, oldest first. */
	struct sdp_advert targets[SDP_MAX_ADVERTS];
	u32 written;		/* bytes written into the oldest target */
	u32 non_discards;	/* NonDiscards: shows up a stale SinkAvail */
	u32 max_payload;	/* of a Data message */
	u8 count;		/* of @adverts */
	u8 target_count;
	u8 max;			/* SrcAvails that the peer can hold */
	u8 mode;		/* enum sdp_mode */
	u8 cancel;		/* enum sdp_step: SrcAvailCancel */
	bool pipe_wanted;	/* change to Pipelined mode when possible */
	bool close_due;		/* an RdmaWrCompl is to be sent */
	bool cancel_ack_due;	/* a SinkCancelAck is to be sent */
};

/* A SrcAvail at the sink. Offsets: reported <= read <= claimed <= len. */
struct sdp_offer {
	struct sdp_advert advert;
	u32 claimed;		/* RDMA Reads are posted up to here */
	u32 read;		/* RDMA Reads have completed up to here */
	u32 reported;		/* RdmaRdCompl is sent up to here */
};

/*
 * The receiving half: the SrcAvails that it holds, oldest first, or else its
 * SinkAvail. A second SinkAvail would leave a gap in the reader's buffer
 * whenever the first was retired short.
 */
struct sdp_sink {
	struct sdp_offer offers[SDP_MAX_ADVERTS];
	u64 unclaimed;		/* offered bytes that may still be read */
	u32 decline_seq;	/* MSeq of our last SendSm */
	u32 advert_len;		/* of our SinkAvail; 0 without one */
	u32 non_discards;	/* NonDiscards, for our next SinkAvail */
	u8 cancel;		/* enum sdp_step: SinkAvailCancel */
	u8 count;		/* of @offers */
	u8 reads;		/* RDMA Reads in flight */
	u8 mode;		/* enum sdp_mode */
	u8 decline;		/* enum sdp_step: SendSm */
};

struct sdp_engine {
	struct sdp_credit *credit;
	struct sdp_source source;
	struct sdp_sink sink;
	u32 buf_size;		/* of our receive buffers */
	u32 data_seq;		/* MSeq of our last message to move bytes */
	u32 asked_seq;		/* MSeq of our last message with ACK_REQ */
	u32 answer_seq;		/* MSeq of our last to acknowledge new bytes */
	u8 detach;		/* enum sdp_step: Detach */
	u8 refusal;		/* enum sdp_refusal: why, for our Detach */
	u8 probe;		/* enum sdp_step: ChRcvBuf, as a keepalive */
	u8 urgent;		/* enum sdp_step: the OOB_PEND flag */
	bool wrote;		/* @data_seq is that of an RdmaWrCompl */
	bool peer_detached;
	bool peer_urgent;	/* an urgent byte is announced, but not here */
	bool ack_req_due;	/* the next message is to have ACK_REQ */
	bool ack_owed;		/* bytes have come since our last message */
	bool update_due;	/* a credit update is to be sent */
	bool size_ack_due;	/* a ChRcvBufAck is to be sent */
};

/* What a message means to the engine's user, beyond its payload. */
struct sdp_event {
	u32 taken;		/* bytes read from our oldest SrcAvail */
	bool finished;		/* our oldest SrcAvail is read to its end */
	bool declined;		/* our SrcAvails are refused or cancelled */
	bool withdrawn;		/* our SrcAvails give way to a SinkAvail */
	bool offered;		/* a SrcAvail has brought more to read */
	bool returned;		/* our SinkAvail is retired */
	u32 filled;		/* bytes written into the retired SinkAvail */
	bool urgent;		/* a new urgent byte is here or coming */
	bool probed;		/* the peer asks for a sign of life */
	bool detach;		/* the peer is giving the link back */
};

/* engine.c */
void sdp_engine_init(struct sdp_engine *e, struct sdp_credit *credit,
		     u32 buf_size, const struct sdp_hello *theirs);
enum sdp_fault sdp_engine_receive(struct sdp_engine *e,
				  const struct sdp_msg *msg,
				  struct sdp_event *event);
void sdp_engine_stamp(struct sdp_engine *e, struct sdp_msg *msg);
bool sdp_engine_next_control(struct sdp_engine *e, struct sdp_msg *msg);
bool sdp_engine_next_idle(struct sdp_engine *e, struct sdp_msg *msg);
bool sdp_engine_may_send_data(const struct sdp_engine *e);
void sdp_engine_send_data(struct sdp_engine *e, u32 len, bool urgent,
			  struct sdp_msg *msg);
bool sdp_engine_may_src_avail(const struct sdp_engine *e);
void sdp_engine_src_avail(struct sdp_engine *e,
			  const struct sdp_advert *advert, struct sdp_msg *msg);
bool sdp_engine_may_sink_avail(const struct sdp_engine *e);
void sdp_engine_sink_avail(struct sdp_engine *e,
			   const struct sdp_advert *advert,
			   struct sdp_msg *msg);
bool sdp_engine_finished(const struct sdp_engine *e);

/* source.c */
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
void sdp_sink_advertise(struct sdp_sink *s, struct sdp_msg *msg);
void sdp_sink_cancel(struct sdp_sink *s);
bool sdp_sink_next(struct sdp_sink *s, u32 mseq, struct sdp_msg *msg);
enum sdp_fault sdp_sink_receive(struct sdp_sink *s, const struct sdp_msg *msg,
				struct sdp_event *event);

static inline void sdp_step_request(u8 *step)
{
	if (*step == SDP_STEP_NONE)
		*step = SDP_STEP_DUE;
}

/* May Data or Detach follow? */
static inline bool sdp_source_is_quiet(const struct sdp_source *s)
{
	return !s->count && !s->written && !s->cancel_ack_due;
}

/* May a SrcAvail follow? The sink would drop it while it has a SinkAvail. */
static inline bool sdp_source_has_room(const struct sdp_source *s)
{
	return !s->cancel && !s->target_count &&
	       s->count < (s->mode == SDP_MODE_PIPELINED ? s->max : 1);
}

/* Combined mode wants payload in each SrcAvail; one byte is enough. */
static inline u32 sdp_source_inline_len(const struct sdp_source *s)
{
	return s->mode == SDP_MODE_COMBINED;
}

/* May a SinkAvail follow? All RDMA Reads must have been reported first. */
static inline bool sdp_sink_may_advertise(const struct sdp_sink *s)
{
	return s->mode == SDP_MODE_PIPELINED && !s->advert_len &&
	       s->decline != SDP_STEP_DUE &&
	       (!s->count || s->offers[0].reported == s->offers[0].claimed);
}

/* Has the peer yet to acknowledge some of the stream? */
static inline bool sdp_engine_unacked(const struct sdp_engine *e)
{
	return sdp_credit_tx_unacked(e->credit, e->data_seq);
}

/* Would some of the stream be in doubt if the link were lost now? */
static inline bool sdp_engine_in_flight(const struct sdp_engine *e)
{
	return sdp_engine_unacked(e) || e->source.count || e->source.written;
}

/* Might the peer not know of some bytes that they have arrived? */
static inline bool sdp_engine_peer_in_doubt(const struct sdp_engine *e)
{
	return e->ack_owed || e->sink.count ||
	       sdp_credit_tx_unacked(e->credit, e->answer_seq);
}

/* Is the answer to our last ACK_REQ still to come? */
static inline bool sdp_engine_awaits_ack(const struct sdp_engine *e)
{
	return sdp_credit_tx_unacked(e->credit, e->asked_seq);
}

/* Have the peer acknowledge the next message. */
static inline void sdp_engine_ask_next(struct sdp_engine *e)
{
	e->ack_req_due = true;
}

/* Have the peer acknowledge the stream so far, unless it has been asked to. */
static inline void sdp_engine_want_ack(struct sdp_engine *e)
{
	u32 last = e->credit->tx_seq;

	if (sdp_engine_unacked(e) && last - e->asked_seq > last - e->data_seq)
		e->ack_req_due = true;
}

/*
 * Send no more of the stream. Detach follows once the source is quiet, so the
 * caller has to cancel its SrcAvails and close a target that it has written to.
 */
static inline void sdp_engine_detach(struct sdp_engine *e, enum sdp_refusal why)
{
	if (!e->detach)
		e->refusal = why;
	sdp_step_request(&e->detach);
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
	return sdp_credit_update(e->credit) == SDP_UPDATE_LATER;
}

static inline void sdp_engine_timeout(struct sdp_engine *e)
{
	if (sdp_engine_wants_timer(e))
		e->update_due = true;
}

#endif /* _SDP_PROTO_ENGINE_H */
