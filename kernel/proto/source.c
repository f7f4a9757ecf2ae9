// SPDX-License-Identifier: GPL-2.0
/* The source's side of ZCopy: the SrcAvails that await an answer. */

#include <linux/string.h>

#include "engine.h"

bool sdp_source_has_room(const struct sdp_source *s)
{
	return !s->cancel &&
	       s->count < (s->mode == SDP_MODE_PIPELINED ? s->max : 1);
}

u32 sdp_source_inline_len(const struct sdp_source *s)
{
	return s->mode == SDP_MODE_COMBINED;
}

void sdp_source_add(struct sdp_source *s, const struct sdp_msg *msg)
{
	s->adverts[s->count].mseq = msg->mseq;
	s->adverts[s->count].left = msg->advert.len - msg->payload;
	s->count++;
}

/* The buffers stay exposed until they are reported as finished or declined. */
void sdp_source_cancel(struct sdp_source *s)
{
	if (s->count)
		sdp_step_request(&s->cancel);
}

bool sdp_source_next(struct sdp_source *s, struct sdp_msg *msg)
{
	if (s->cancel == SDP_STEP_DUE) {
		s->cancel = SDP_STEP_SENT;
		msg->mid = SDP_MID_SRC_AVAIL_CANCEL;
		return true;
	}
	if (s->pipe_wanted && s->mode == SDP_MODE_COMBINED && !s->count) {
		s->mode = SDP_MODE_PIPELINED;
		msg->mid = SDP_MID_MODE_CHANGE;
		msg->mode = SDP_MODE_PIPELINED;
		return true;
	}
	return false;
}

static enum sdp_fault sdp_source_report(struct sdp_source *s,
					const struct sdp_msg *msg,
					struct sdp_event *event)
{
	if (!msg->count || msg->count > s->adverts[0].left)
		return SDP_FAULT_ADVERT;
	if (msg->flags & SDP_FLAG_REQ_PIPE)
		s->pipe_wanted = true;

	event->taken = msg->count;
	s->adverts[0].left -= msg->count;
	if (!s->adverts[0].left) {
		event->finished = true;
		s->count--;
		memmove(s->adverts, s->adverts + 1,
			s->count * sizeof(s->adverts[0]));
	}
	return SDP_FAULT_NONE;
}

/* Take an RdmaRdCompl or a SendSm. */
enum sdp_fault sdp_source_receive(struct sdp_source *s,
				  const struct sdp_msg *msg,
				  struct sdp_event *event)
{
	bool known = s->count &&
		     !sdp_seq_before(msg->mseq_ack, s->adverts[0].mseq);
	enum sdp_fault fault = SDP_FAULT_NONE;

	if (msg->mid == SDP_MID_RDMA_RD_COMPL) {
		fault = known ? sdp_source_report(s, msg, event) :
				SDP_FAULT_STATE;
	} else if (known) {
		/* The sink also drops those that crossed its SendSm. */
		s->count = 0;
		event->declined = true;
	}
	if (!s->count)
		s->cancel = SDP_STEP_NONE;
	return fault;
}
