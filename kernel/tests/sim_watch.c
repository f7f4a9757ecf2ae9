// SPDX-License-Identifier: GPL-2.0
/* The races that a message runs into, so that a test can insist on each. */

#include "sim.h"

static void sdp_sim_watch_sink(struct sdp_sim_end *end,
			       const struct sdp_msg *msg)
{
	const struct sdp_sink *s = &end->engine.sink;
	u32 *saw = end->sim->saw;

	switch (msg->mid) {
	case SDP_MID_SRC_AVAIL:
		saw[SDP_SAW_SRC_AVAIL_CROSSES_SEND_SM] +=
			s->decline == SDP_STEP_SENT &&
			sdp_seq_before(msg->mseq_ack, s->decline_seq);
		saw[SDP_SAW_SRC_AVAIL_CROSSES_SINK_AVAIL] += !!s->advert_len;
		saw[SDP_SAW_SRC_AVAIL_MEETS_DECLINE] +=
			s->decline == SDP_STEP_DUE;
		break;
	case SDP_MID_SRC_AVAIL_CANCEL:
		saw[SDP_SAW_SRC_CANCEL_CROSSES_ANSWER] += !s->count;
		saw[SDP_SAW_SRC_CANCEL_MEETS_READ] += !!s->reads;
		break;
	case SDP_MID_SINK_CANCEL_ACK:
		saw[SDP_SAW_SINK_CANCEL_ACKED]++;
		break;
	case SDP_MID_DATA:
		saw[SDP_SAW_DATA_RETIRES_SINK_AVAIL] +=
			msg->payload && s->advert_len;
		saw[SDP_SAW_NON_DISCARDS_WRAPS] +=
			msg->payload && !s->advert_len &&
			s->non_discards == U32_MAX;
		break;
	case SDP_MID_DETACH:
		saw[SDP_SAW_DETACH_RETIRES_SINK_AVAIL] += !!s->advert_len;
		saw[SDP_SAW_DETACH_AWAITS_ACK] +=
			end->engine.detach == SDP_STEP_SENT &&
			(msg->flags & SDP_FLAG_ACK_REQ);
		break;
	}
}

static void sdp_sim_watch_source(struct sdp_sim_end *end,
				 const struct sdp_msg *msg)
{
	const struct sdp_source *s = &end->engine.source;
	u32 *saw = end->sim->saw;

	if (msg->mid == SDP_MID_SEND_SM) {
		saw[SDP_SAW_SRC_CANCEL_ANSWERED_BY_SEND_SM] += !!s->cancel;
	} else if (msg->mid == SDP_MID_SINK_AVAIL_CANCEL) {
		saw[SDP_SAW_SINK_CANCEL_CROSSES_ANSWER] += !s->target_count;
		saw[SDP_SAW_SINK_CANCEL_MEETS_WRITE] += !!s->written;
	} else if (msg->mid != SDP_MID_SINK_AVAIL) {
		return;
	} else if (end->engine.detach == SDP_STEP_SENT) {
		saw[SDP_SAW_SINK_AVAIL_CROSSES_DETACH]++;
	} else if (msg->non_discards == s->non_discards) {
		saw[SDP_SAW_SRC_CANCEL_ANSWERED_BY_SINK_AVAIL] += !!s->cancel;
	} else {
		saw[SDP_SAW_STALE_SINK_AVAIL]++;
		saw[SDP_SAW_STALE_SINK_AVAIL_MEETS_ADVERTS] += !!s->count;
		saw[SDP_SAW_NON_DISCARDS_WRAPS_BACK] += !s->non_discards;
	}
}

static void sdp_sim_watch_anchor(struct sdp_sim_end *end,
				 const struct sdp_msg *msg)
{
	const struct sdp_anchor *a = &end->anchor;
	u32 *saw = end->sim->saw;

	if (msg->mid == SDP_MID_SWITCH) {
		saw[SDP_SAW_SWITCH_MEETS_FENCE] += a->rx.fenced;
		saw[SDP_SAW_SWITCH_MEETS_REPEAT] += a->rx.repeating;
		saw[SDP_SAW_SWITCH_CROSSES_DETACH] +=
			end->engine.detach == SDP_STEP_SENT;
	} else if (msg->mid == SDP_MID_READY && !msg->answer) {
		saw[SDP_SAW_READY_FOR_WAITING] +=
			a->tx.state == SDP_SENDER_WAITING;
		saw[SDP_SAW_READY_FOR_OLD_FENCE] +=
			a->tx.state == SDP_SENDER_ASKING;
	}
}

/* Count what @msg is about to meet at @end. */
void sdp_sim_watch(struct sdp_sim_end *end, const struct sdp_msg *msg)
{
	sdp_sim_watch_sink(end, msg);
	sdp_sim_watch_source(end, msg);
	sdp_sim_watch_anchor(end, msg);
}

/* Count what the loss of its link interrupts at @end. */
void sdp_sim_watch_loss(struct sdp_sim_end *end)
{
	/* The hard case: the peer has bytes, and this end does not know. */
	bool ahead = sdp_seq_before(sdp_sim_oldest(end), end->peer->rx.pos);
	const struct sdp_sender *s = &end->anchor.tx;
	const struct sdp_sim_tx *tx = &end->tx;
	u32 *saw = end->sim->saw;

	if (ahead && s->state == SDP_SENDER_LINK) {
		if (end->engine.wrote && tx->other_bytes)
			saw[SDP_SAW_LOSS_IN_WRITE]++;
		else if (sdp_sim_retains(end))
			saw[SDP_SAW_LOSS_IN_DATA]++;
		else
			saw[SDP_SAW_LOSS_IN_READ]++;
		saw[SDP_SAW_LOSS_AFTER_SHUTDOWN] += tx->shutdown;
		saw[SDP_SAW_LOSS_IN_DETACH] += !!end->engine.detach;
	}
	saw[SDP_SAW_LOSS_IN_SWITCH] += s->state == SDP_SENDER_ASKING &&
				       end->peer->anchor.rx.ready;
	saw[SDP_SAW_LOSS_BEFORE_READY] += !!s->doubt;
	saw[SDP_SAW_LOSS_BEFORE_RETURN] += s->state == SDP_SENDER_RETURNING;
}
