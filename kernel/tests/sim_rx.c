// SPDX-License-Identifier: GPL-2.0
/* The receiving half of a simulated end, after conn/input.c and its ZCopy. */

#include "sim.h"

#define SDP_SIM_RESERVED	(SDP_MIN_BUFS - 1)

static bool sdp_sim_wants_buffer(const struct sdp_sim_end *end)
{
	u32 posted = end->port->credit.posted, size = end->engine.buf_size;
	const struct sdp_sim_rx *rx = &end->rx;

	if (posted < SDP_SIM_RESERVED)
		return true;
	return posted < rx->ring &&
	       rx->unread + (posted - SDP_SIM_RESERVED) * size < rx->budget;
}

void sdp_sim_refill(struct sdp_sim_end *end)
{
	while (sdp_sim_wants_buffer(end))
		sdp_sim_post_recv(end->port);
}

/* Every byte comes through here, whichever way it travelled. */
void sdp_sim_deliver(struct sdp_sim_end *end, const u8 *bytes, u32 len,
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
	end->sim->activity++;
	end->sim->saw[how]++;
}

static void sdp_sim_feed(struct sdp_sim_end *end, const u8 *bytes, u32 len,
			 enum sdp_sim_sight how)
{
	sdp_sim_deliver(end, bytes, len, how);
	sdp_receiver_fed(&end->anchor.rx, len);
}

static void sdp_sim_returned(struct sdp_sim_end *end, u32 filled)
{
	struct sdp_sim_rx *rx = &end->rx;

	sdp_sim_require(end->sim, rx->advert.len && filled == rx->sink_written,
			"the engine has lost count of a SinkAvail");
	sdp_sim_feed(end, rx->sink_bytes, filled, SDP_SAW_WRITE);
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

void sdp_sim_receive(struct sdp_sim_end *end, const struct sdp_msg *msg,
		     const u8 *payload)
{
	u32 acked = end->port->credit.tx_acked;
	u64 offset = end->anchor.tx.offset;
	struct sdp_engine *e = &end->engine;
	struct sdp_sim *sim = end->sim;
	struct sdp_event event;

	sdp_sim_watch(end, msg);
	sdp_sim_accept(sim, sdp_engine_receive(e, msg, &event), msg);
	sdp_sim_accept(sim, sdp_anchor_receive(&end->anchor, e, msg), msg);

	if (end->anchor.tx.offset != offset)
		sdp_sim_skip(end, end->anchor.tx.offset - offset);
	sdp_sim_acknowledged(end, acked);
	if (!sdp_seq_before(msg->mseq_ack, end->tx.data_seq))
		end->tx.unacked = false;
	if (event.taken || event.declined || event.withdrawn)
		sdp_sim_source_event(end, &event);
	if (event.returned)
		sdp_sim_returned(end, event.filled);
	sdp_sim_feed(end, payload, msg->payload,
		     msg->mid == SDP_MID_DATA ? SDP_SAW_DATA :
						SDP_SAW_INLINE_BYTE);
	end->rx.unread += msg->payload;
	if (event.urgent || (msg->flags & SDP_FLAG_OOB_PRES))
		sdp_sim_urgent(end, event.urgent,
			       msg->flags & SDP_FLAG_OOB_PRES);
	if (event.detach)
		sdp_sim_detach(end);
}

/* The program takes queued bytes, or else starts a Read, or else tries TCP. */
void sdp_sim_read(struct sdp_sim_end *end)
{
	struct sdp_sim_rx *rx = &end->rx;
	struct sdp_advert next;

	if (rx->stalled)
		return;
	if (rx->unread) {
		rx->unread -= sdp_sim_some(end->sim, rx->unread);
		end->sim->progress++;
	} else if (sdp_sim_is_live(end) && rx->read_count < SDP_SIM_READS &&
		   sdp_sink_peek(&end->engine.sink, &next)) {
		next.len = sdp_sim_some(end->sim, next.len);
		sdp_sink_claim(&end->engine.sink, next.len);
		rx->reads[rx->read_count++] = next;
		end->sim->activity++;
	} else {
		sdp_sim_tcp_read(end);
	}
}

void sdp_sim_read_done(struct sdp_sim_end *end)
{
	struct sdp_advert *read = end->rx.reads;
	u8 bytes[SDP_SIM_OP_BYTES];

	if (!end->rx.read_count || end->dying || end->port->link->down)
		return;
	sdp_sim_fetch(end, read, bytes);
	sdp_sim_feed(end, bytes, read->len, SDP_SAW_READ);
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

	if (rx->stalled || rx->unread || !end->anchor.rx.ready ||
	    end->dying || !sdp_sim_has_room(end->port) ||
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
	sdp_sim_post_send(end->port, &msg, 0);
}
