// SPDX-License-Identifier: GPL-2.0
/* The source's side of ZCopy: its SrcAvails, and the sink's SinkAvails. */

#include <linux/string.h>

#include "engine.h"

static void sdp_source_drop_target(struct sdp_source *s)
{
	memmove(s->targets, s->targets + 1,
		--s->target_count * sizeof(s->targets[0]));
}

/* Every message that is sent passes through here. */
void sdp_source_sent(struct sdp_source *s, const struct sdp_msg *msg)
{
	/* The sink takes payload as the end of its oldest SinkAvail. */
	if (msg->payload && s->target_count)
		sdp_source_drop_target(s);
	else if (msg->payload)
		s->non_discards++;

	if (msg->mid == SDP_MID_DETACH) {
		s->target_count = 0;
	} else if (msg->mid == SDP_MID_SRC_AVAIL) {
		s->adverts[s->count].mseq = msg->mseq;
		s->adverts[s->count].left = msg->advert.len - msg->payload;
		s->count++;
	}
}

/**
 * sdp_source_cancel() - Ask for a SrcAvailCancel, if any SrcAvail is out
 * @s: the sending half
 *
 * The buffers stay exposed until an event reports them as finished or declined.
 *
 * Context: Under the connection's lock.
 */
void sdp_source_cancel(struct sdp_source *s)
{
	if (s->count)
		sdp_step_request(&s->cancel);
}

/**
 * sdp_source_target() - Find where the stream's next bytes may be written
 * @s: the sending half
 * @next: filled in with the rest of the peer's oldest SinkAvail
 *
 * Context: Under the connection's lock.
 * Return: true if an RDMA Write may be posted.
 */
bool sdp_source_target(const struct sdp_source *s, struct sdp_advert *next)
{
	if (!s->target_count || s->close_due || s->cancel_ack_due)
		return false;

	next->rkey = s->targets[0].rkey;
	next->va = s->targets[0].va + s->written;
	next->len = s->targets[0].len - s->written;
	return true;
}

/**
 * sdp_source_wrote() - Record that an RDMA Write has been posted
 * @s: the sending half
 * @len: its length, from the start of what sdp_source_target() just gave
 *
 * An RdmaWrCompl is due once the buffer is full.
 *
 * Context: Under the connection's lock.
 */
void sdp_source_wrote(struct sdp_source *s, u32 len)
{
	s->written += len;
	s->close_due = s->written == s->targets[0].len;
}

/**
 * sdp_source_close_target() - Ask for an RdmaWrCompl, if anything is written
 * @s: the sending half
 *
 * For when no more can be written now, so that the reader gets what has been.
 *
 * Context: Under the connection's lock.
 */
void sdp_source_close_target(struct sdp_source *s)
{
	s->close_due = s->written;
}

/* Fetch the source's next message without payload, if one is due. */
bool sdp_source_next(struct sdp_source *s, struct sdp_msg *msg)
{
	if (s->close_due) {
		msg->mid = SDP_MID_RDMA_WR_COMPL;
		msg->count = s->written;
		msg->advert.rkey = s->targets[0].rkey;
		msg->invalidate = true;
		s->written = 0;
		s->close_due = false;
		sdp_source_drop_target(s);
	} else if (s->cancel_ack_due) {
		msg->mid = SDP_MID_SINK_CANCEL_ACK;
		s->cancel_ack_due = false;
		s->target_count = 0;
	} else if (s->cancel == SDP_STEP_DUE) {
		msg->mid = SDP_MID_SRC_AVAIL_CANCEL;
		s->cancel = SDP_STEP_SENT;
	} else if (s->pipe_wanted && s->mode == SDP_MODE_COMBINED &&
		   !s->count) {
		msg->mid = SDP_MID_MODE_CHANGE;
		msg->mode = SDP_MODE_PIPELINED;
		s->mode = SDP_MODE_PIPELINED;
	} else {
		return false;
	}
	return true;
}

/* Had the sink seen our oldest SrcAvail when it sent @msg? */
static bool sdp_source_answered(const struct sdp_source *s,
				const struct sdp_msg *msg)
{
	return s->count && !sdp_seq_before(msg->mseq_ack, s->adverts[0].mseq);
}

static enum sdp_fault sdp_source_report(struct sdp_source *s,
					const struct sdp_msg *msg,
					struct sdp_event *event)
{
	if (!sdp_source_answered(s, msg))
		return SDP_FAULT_STATE;
	if (!msg->count || msg->count > s->adverts[0].left)
		return SDP_FAULT_ADVERT;
	if (msg->flags & SDP_FLAG_REQ_PIPE)
		s->pipe_wanted = true;

	event->taken = msg->count;
	s->adverts[0].left -= msg->count;
	if (!s->adverts[0].left) {
		event->finished = true;
		memmove(s->adverts, s->adverts + 1,
			--s->count * sizeof(s->adverts[0]));
	}
	return SDP_FAULT_NONE;
}

static enum sdp_fault sdp_source_take_target(struct sdp_source *s,
					     const struct sdp_msg *msg,
					     struct sdp_event *event)
{
	if (s->mode != SDP_MODE_PIPELINED)
		return SDP_FAULT_MODE;
	if (msg->advert.len < s->max_payload || s->cancel_ack_due ||
	    s->target_count == SDP_MAX_ADVERTS)
		return SDP_FAULT_ADVERT;

	/* It is stale: payload that it crossed has retired it at the sink. */
	if (msg->non_discards != s->non_discards) {
		s->non_discards--;
		return SDP_FAULT_NONE;
	}

	s->targets[s->target_count++] = msg->advert;
	/* It wins over our SrcAvails, and that also answers a cancel. */
	event->declined = s->count && s->cancel;
	event->withdrawn = s->count && !s->cancel;
	s->count = 0;
	return SDP_FAULT_NONE;
}

enum sdp_fault sdp_source_receive(struct sdp_source *s,
				  const struct sdp_msg *msg,
				  struct sdp_event *event)
{
	enum sdp_fault fault = SDP_FAULT_NONE;

	switch (msg->mid) {
	case SDP_MID_RDMA_RD_COMPL:
		fault = sdp_source_report(s, msg, event);
		break;
	case SDP_MID_SEND_SM:
		/* The sink also drops those that crossed its SendSm. */
		event->declined = sdp_source_answered(s, msg);
		if (event->declined)
			s->count = 0;
		break;
	case SDP_MID_SINK_AVAIL:
		fault = sdp_source_take_target(s, msg, event);
		break;
	case SDP_MID_SINK_AVAIL_CANCEL:
		sdp_source_close_target(s);
		s->cancel_ack_due = s->target_count > s->close_due;
		break;
	}
	if (!s->count)
		s->cancel = SDP_STEP_NONE;
	return fault;
}
