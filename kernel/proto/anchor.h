/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which path each direction of a connection takes: its TCP connection, the
 * anchor, or the link that is attached to it. This state lasts from one link to
 * the next. The rules are those of engine.h.
 *
 * A receiver raises its fence where the stream leaves TCP. While that is up the
 * anchor brings no stream bytes, but for one case: a sender that loses the link
 * before Ready cannot know of the fence, and goes on by TCP. The mark tells the
 * two apart. A record begins with it, and that sender's next byte does not.
 *
 * An offset counts the bytes that links have carried in one direction. A sender
 * keeps each until it is acknowledged, and those in doubt when a link fails are
 * sent again. A strict sender learns from Ready how many it can skip. A lenient
 * one repeats them all behind its record, and the receiver drops what it has.
 */
#ifndef _SDP_PROTO_ANCHOR_H
#define _SDP_PROTO_ANCHOR_H

#include "engine.h"

enum sdp_sender_state {
	SDP_SENDER_PLAIN,	/* calls go to TCP */
	SDP_SENDER_ASKING,	/* writes queue, and a Switch awaits Ready */
	SDP_SENDER_WAITING,	/* the fence is up, but no link takes bytes */
	SDP_SENDER_LINK,
	SDP_SENDER_RETURNING,	/* what is queued goes to TCP */
};

struct sdp_sender {
	u64 offset;		/* bytes that are known to have arrived */
	u64 doubt;		/* how many more a lost link may have brought */
	u32 seq;		/* of TCP, where its share ends */
	u8 state;		/* enum sdp_sender_state */
	u8 step;		/* enum sdp_step: Switch */
	u8 mark;
	bool resume_due;	/* a record is to go ahead of the queue */
};

struct sdp_receiver {
	u64 offset;		/* stream bytes that links have brought */
	u64 base;		/* @offset when the fence went up */
	u32 repeat_end;		/* of TCP, while it is @repeating */
	u32 seq;		/* of TCP, from a Switch that is @pending */
	u8 next_mark;		/* likewise */
	u8 mark;
	u8 record[SDP_RECORD_LEN];
	u8 record_len;
	bool pending;		/* a Switch waits for the bytes before it */
	bool switched;		/* this link has brought a Switch */
	bool answer;		/* and the fence that is up is that one's */
	bool fenced;
	bool doubted;		/* an earlier link may have lost our answers */
	bool repeating;		/* TCP brings bytes that we have */
	bool ready;		/* this link may bring some */
	bool deaf;		/* the stream's next bytes will be refused */
	bool ended;		/* TCP will bring nothing more */
	bool broken;		/* what TCP has is not the stream */
};

struct sdp_anchor {
	struct sdp_sender tx;
	struct sdp_receiver rx;
	u32 seq;		/* of TCP's first byte from this end */
	u32 number;		/* the highest attach number so far */
	u32 attached;		/* that of the last link */
	bool lost;		/* either end has lost that link */
	bool clients;		/* the client has used that number */
	bool client;		/* this end called connect() */
	bool strict;		/* this end sends no stream byte by TCP */
	bool peer_strict;
	bool asked_ready;	/* as our last Attach said */
	bool reply_due;		/* an AttachReply is to be sent */
};

void sdp_anchor_init(struct sdp_anchor *a, bool client, bool strict);

void sdp_anchor_ask(struct sdp_anchor *a, bool room, struct sdp_attach *ours);
bool sdp_anchor_supersedes(struct sdp_anchor *a,
			   const struct sdp_attach *theirs);
void sdp_anchor_attached(struct sdp_anchor *a, const struct sdp_attach *theirs,
			 bool ours);
void sdp_anchor_detached(struct sdp_anchor *a, const struct sdp_engine *e,
			 u64 doubt);

bool sdp_anchor_next(struct sdp_anchor *a, struct sdp_engine *e, bool room,
		     struct sdp_msg *msg);
enum sdp_fault sdp_anchor_receive(struct sdp_anchor *a,
				  const struct sdp_engine *e,
				  const struct sdp_msg *msg);

u32 sdp_receiver_wants(struct sdp_receiver *r, u32 seq);
enum sdp_fault sdp_anchor_input(struct sdp_anchor *a, u32 seq, const u8 *data,
				u32 len, u32 *ours);
enum sdp_fault sdp_anchor_unmarked(struct sdp_anchor *a);
enum sdp_fault sdp_receiver_end(struct sdp_receiver *r);

/* Say what a refusal of an Attach has to. */
static inline void sdp_anchor_refuse(const struct sdp_anchor *a,
				     enum sdp_refusal why,
				     struct sdp_attach *reply)
{
	*reply = (struct sdp_attach) { .number = a->number, .refusal = why };
}

/* Our Attach has been refused. The next has to beat the peer's number. */
static inline void sdp_anchor_refused(struct sdp_anchor *a,
				      const struct sdp_attach *reply)
{
	if (sdp_seq_before(a->number, reply->number)) {
		a->number = reply->number;
		a->clients = !a->client;
	}
}

/* Our Attach has been accepted. If a later one has won, that link is dead. */
static inline bool sdp_anchor_is_current(const struct sdp_anchor *a,
					 const struct sdp_attach *reply)
{
	return reply->number == a->number;
}

/* A PLAIN sender on an attached link leaves TCP, which has bytes up to @seq. */
static inline void sdp_sender_switch(struct sdp_sender *s, u32 seq)
{
	s->state = SDP_SENDER_ASKING;
	s->step = SDP_STEP_NONE;
	s->seq = seq;
}

/* Does the Switch have to wait for sdp_sender_first_byte()? */
static inline bool sdp_sender_needs_byte(const struct sdp_sender *s)
{
	return s->state == SDP_SENDER_ASKING && !s->step;
}

/* @byte is queued, can no longer change, and is the stream's next. */
static inline void sdp_sender_first_byte(struct sdp_sender *s, u8 byte)
{
	s->mark = ~byte;
	s->step = SDP_STEP_DUE;
}

/*
 * A lenient sender that is WAITING without a link has bytes to send. The record
 * is put off until then, since a peer that has closed would answer it by reset.
 */
static inline void sdp_sender_resume(struct sdp_sender *s)
{
	s->state = SDP_SENDER_RETURNING;
	s->resume_due = true;
	s->doubt = 0;
}

/* Say what the record that is due has to. */
static inline struct sdp_resume sdp_anchor_record(const struct sdp_anchor *a)
{
	return (struct sdp_resume) {
		.offset = a->tx.offset,
		.lost = a->lost ? a->attached : 0,
		.mark = a->tx.mark,
	};
}

/* The peer is known to have @len more bytes of the stream. */
static inline void sdp_sender_acked(struct sdp_sender *s, u32 len)
{
	s->offset += len;
}

/* TCP has the record, if one was due, and all that was queued. */
static inline void sdp_sender_returned(struct sdp_sender *s)
{
	s->state = SDP_SENDER_PLAIN;
}

/* A link has brought @len more bytes of the stream. */
static inline void sdp_receiver_fed(struct sdp_receiver *r, u32 len)
{
	r->offset += len;
	r->doubted &= !len;
}

/* Might TCP's next bytes be other than the stream's next? */
static inline bool sdp_receiver_guards(const struct sdp_receiver *r)
{
	return r->fenced || r->repeating || (r->deaf && !r->ended);
}

/*
 * Might the peer yet repeat bytes by TCP, which a closed socket would answer by
 * a reset? @e is the engine of the attached link, or NULL.
 */
static inline bool sdp_anchor_may_repeat(const struct sdp_anchor *a,
					 const struct sdp_engine *e)
{
	const struct sdp_receiver *r = &a->rx;

	if (a->peer_strict || r->broken || !sdp_receiver_guards(r))
		return false;
	return r->repeating || r->record_len || r->doubted ||
	       (e && sdp_engine_peer_in_doubt(e));
}

/*
 * Might a strict peer need another link, to learn that its bytes have arrived?
 * @e is the engine of the attached link, or NULL.
 */
static inline bool sdp_anchor_may_be_asked(const struct sdp_anchor *a,
					   const struct sdp_engine *e)
{
	const struct sdp_receiver *r = &a->rx;

	if (!a->peer_strict || r->broken || !r->fenced)
		return false;
	return e ? r->doubted || sdp_engine_peer_in_doubt(e) :
		   r->doubted && a->lost;
}

#endif /* _SDP_PROTO_ANCHOR_H */
