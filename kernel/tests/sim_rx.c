// SPDX-License-Identifier: GPL-2.0
/* The receiving half of a simulated end, after conn/input.c and its ZCopy. */

#include "sim.h"

#define SDP_SIM_RESERVED	(SDP_MIN_BUFS - 1)

static bool sdp_sim_wants_buffer(const struct sdp_sim_end *end)
{
	u32 posted = end->credit.posted, size = end->engine.buf_size;
	const struct sdp_sim_rx *rx = &end->rx;

	if (posted < SDP_SIM_RESERVED)
		return true;
	return posted < rx->ring &&
	       rx->unread + (posted - SDP_SIM_RESERVED) * size < rx->budget;
}

void sdp_sim_refill(struct sdp_sim_end *end)
{
	while (sdp_sim_wants_buffer(end)) {
		end->peer->wire.recvs++;
		sdp_credit_posted(&end->credit, 1);
	}
}

void sdp_sim_flush(struct sdp_sim_end *end)
{
	struct sdp_sim *sim = end->sim;

	sdp_sim_refill(end);
	sdp_sim_transmit(end);
	if (!sdp_engine_finished(&end->engine))
		return;

	/* The disconnect that follows ends the peer, with what it has now. */
	sdp_sim_require(sim, end->rx.eof && end->peer->rx.eof,
			"finished before both ends saw the end of file");
	sim->finished = true;
}

/* Every byte comes through here, whichever way it travelled. */
static void sdp_sim_deliver(struct sdp_sim_end *end, const u8 *bytes, u32 len,
			    enum sdp_sim_sight how)
{
	u8 expected[SDP_SIM_OP_BYTES];

	if (!len)
		return;
	sdp_sim_fill(expected, end->rx.pos, len);
	sdp_sim_require(end->sim, !end->rx.eof && !memcmp(bytes, expected, len),
			"bytes were lost, repeated or reordered");
	end->rx.pos += len;
	end->sim->progress++;
	end->sim->saw[how]++;
}

/* Count what @msg is about to meet at the sink. */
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
	case SDP_MID_DISCONN:
		saw[SDP_SAW_DISCONN_RETIRES_SINK_AVAIL] += !!s->advert_len;
		saw[SDP_SAW_DISCONNS_CROSS] +=
			end->engine.disconn == SDP_STEP_SENT &&
			sdp_seq_before(msg->mseq_ack, end->engine.disconn_seq);
		break;
	}
}

/* Count what @msg is about to meet at the source. */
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
	} else if (end->engine.disconn == SDP_STEP_SENT) {
		saw[SDP_SAW_SINK_AVAIL_CROSSES_DISCONN]++;
	} else if (msg->non_discards == s->non_discards) {
		saw[SDP_SAW_SRC_CANCEL_ANSWERED_BY_SINK_AVAIL] += !!s->cancel;
	} else {
		saw[SDP_SAW_STALE_SINK_AVAIL]++;
		saw[SDP_SAW_STALE_SINK_AVAIL_MEETS_ADVERTS] += !!s->count;
		saw[SDP_SAW_NON_DISCARDS_WRAPS_BACK] += !s->non_discards;
	}
}

static void sdp_sim_returned(struct sdp_sim_end *end, u32 filled)
{
	struct sdp_sim_rx *rx = &end->rx;

	sdp_sim_require(end->sim, rx->advert.len && filled == rx->sink_written,
			"the engine has lost count of a SinkAvail");
	sdp_sim_deliver(end, rx->sink_bytes, filled, SDP_SAW_WRITE);
	rx->advert = (struct sdp_advert) {};
}

/* The reader is told of each urgent byte once, and no later than it comes. */
static void sdp_sim_urgent(struct sdp_sim_end *end, bool signal, bool here)
{
	struct sdp_sim_rx *rx = &end->rx;

	sdp_sim_require(end->sim, signal ? !rx->signalled : rx->signalled,
			"an urgent byte was signalled twice or never");
	rx->signalled = !here;
	if (here) {
		rx->marks += rx->pos;
		end->sim->saw[SDP_SAW_URGENT_BYTE]++;
	}
}

static void sdp_sim_eof(struct sdp_sim_end *end)
{
	const struct sdp_sim_tx *tx = &end->peer->tx;
	struct sdp_sim_rx *rx = &end->rx;

	sdp_sim_require(end->sim, rx->pos == tx->end, "the stream ended short");
	sdp_sim_require(end->sim, rx->marks == tx->marks && !rx->signalled,
			"an urgent byte is missing");
	sdp_sim_require(end->sim, !rx->advert.len && !rx->read_count,
			"a reader still waits at the end of file");
	rx->eof = true;
}

static void sdp_sim_receive(struct sdp_sim_end *end, const u8 *wire, u32 len)
{
	struct sdp_event event = {};
	enum sdp_fault fault;
	struct sdp_msg msg;

	fault = sdp_msg_decode(&msg, wire, len);
	sdp_sim_watch_sink(end, &msg);
	sdp_sim_watch_source(end, &msg);
	fault = fault ?: sdp_engine_receive(&end->engine, &msg, &event);
	KUNIT_ASSERT_EQ_MSG(end->sim->test, fault, SDP_FAULT_NONE,
			    "seed %u: MID %#x", end->sim->seed, msg.mid);

	if (event.taken || event.declined || event.withdrawn)
		sdp_sim_answered(end, &event);
	if (event.returned)
		sdp_sim_returned(end, event.filled);
	sdp_sim_deliver(end, wire + len - msg.payload, msg.payload,
			msg.mid == SDP_MID_DATA ? SDP_SAW_DATA :
						  SDP_SAW_INLINE_BYTE);
	end->rx.unread += msg.payload;
	if (event.urgent || (msg.flags & SDP_FLAG_OOB_PRES))
		sdp_sim_urgent(end, event.urgent,
			       msg.flags & SDP_FLAG_OOB_PRES);
	if (event.eof)
		sdp_sim_eof(end);
}

/* Handle some of the Sends that have landed. */
void sdp_sim_poll(struct sdp_sim_end *end)
{
	struct sdp_sim_wire *wire = &end->peer->wire;
	u32 batch = sdp_sim_between(end->sim, 1, 4);
	const struct sdp_sim_op *op;

	while (batch-- && wire->polled != wire->landed) {
		op = &wire->ops[wire->polled++ % SDP_SIM_OPS];
		if (!op->write)
			sdp_sim_receive(end, op->bytes, op->to.len);
	}
	sdp_sim_flush(end);
}

/* Return: all of @len, or a part. */
static u32 sdp_sim_some(struct sdp_sim *sim, u32 len)
{
	return sdp_sim_one_in(sim, 3) ? sdp_sim_between(sim, 1, len) : len;
}

/* The program takes queued bytes, or else starts a Read. */
void sdp_sim_read(struct sdp_sim_end *end)
{
	struct sdp_sim_rx *rx = &end->rx;
	struct sdp_advert next;

	if (rx->stalled)
		return;
	if (rx->unread) {
		rx->unread -= sdp_sim_some(end->sim, rx->unread);
		end->sim->progress++;
	} else if (rx->read_count < SDP_SIM_READS &&
		   sdp_sink_peek(&end->engine.sink, &next)) {
		next.len = sdp_sim_some(end->sim, next.len);
		sdp_sink_claim(&end->engine.sink, next.len);
		rx->reads[rx->read_count++] = next;
	}
}

void sdp_sim_read_done(struct sdp_sim_end *end)
{
	struct sdp_advert *read = end->rx.reads;
	u8 bytes[SDP_SIM_OP_BYTES];

	if (!end->rx.read_count)
		return;
	sdp_sim_fetch(end, read, bytes);
	sdp_sim_deliver(end, bytes, read->len, SDP_SAW_READ);
	sdp_sink_read_done(&end->engine.sink, read->len);
	memmove(read, read + 1, --end->rx.read_count * sizeof(*read));
}

void sdp_sim_sink_avail(struct sdp_sim_end *end)
{
	u32 least = end->engine.buf_size - SDP_BSDH_LEN;
	const struct sdp_sink *sink = &end->engine.sink;
	struct sdp_sim_rx *rx = &end->rx;
	struct sdp_sim *sim = end->sim;
	struct sdp_msg msg;

	if (rx->stalled || rx->unread || !sdp_sim_has_room(end) ||
	    !sdp_engine_may_sink_avail(&end->engine))
		return;

	sdp_sim_require(sim, !rx->advert.len && !rx->read_count && !rx->eof,
			"a SinkAvail is allowed at the wrong time");
	sim->saw[SDP_SAW_SINK_AVAIL_OVER_OFFERS] += !!sink->count;
	sim->saw[SDP_SAW_SINK_AVAIL_OVER_PART_READ] +=
		sink->count && sink->offers[0].read;

	rx->advert = sdp_sim_expose(sim, sdp_sim_between(sim, least,
							 SDP_SIM_OP_BYTES));
	rx->sink_written = 0;
	sdp_engine_sink_avail(&end->engine, &rx->advert, &msg);
	sdp_sim_post_send(end, &msg, 0);
}
