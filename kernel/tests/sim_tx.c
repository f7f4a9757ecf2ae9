// SPDX-License-Identifier: GPL-2.0
/* The sending half of a simulated end, after conn/output.c and its ZCopy. */

#include "sim.h"

static void sdp_sim_queue(struct sdp_sim_end *end, u32 len)
{
	struct sdp_sim_piece *piece = &end->tx.pieces[end->tx.count++];
	struct sdp_sender *s = &end->anchor.tx;
	struct sdp_sim *sim = end->sim;
	u8 byte;

	*piece = (struct sdp_sim_piece) {
		.pos = end->tx.pos,
		.left = len,
		.copy = sdp_sender_needs_byte(s) ||
			sdp_sim_one_in(sim, sim->plan->restless ? 2 : 4),
	};
	end->tx.pos += len;
	sim->activity++;
	if (sdp_sender_needs_byte(s)) {
		sdp_sim_fill(&byte, piece->pos, 1);
		sdp_sender_first_byte(s, byte);
	}

	if (!piece->copy && sdp_sim_is_live(end)) {
		sdp_engine_pipeline(&end->engine);
	} else if (piece->copy && sdp_sim_one_in(sim, len == 1 ? 2 : 4)) {
		piece->urgent = true;
		end->tx.marks += end->tx.pos;
		if (s->state == SDP_SENDER_LINK)
			sdp_engine_urgent(&end->engine);
	}
}

/* The program writes some more of its stream, or else shuts it down. */
void sdp_sim_write(struct sdp_sim_end *end)
{
	struct sdp_sender *s = &end->anchor.tx;
	struct sdp_sim_tx *tx = &end->tx;
	struct sdp_sim *sim = end->sim;
	u32 most;

	tx->shutdown = tx->pos == tx->end;
	if (tx->shutdown || tx->count >= SDP_SIM_PIECES ||
	    tx->count + tx->retained_count == SDP_SIM_HELD ||
	    s->state == SDP_SENDER_RETURNING)
		return;

	if (s->state == SDP_SENDER_PLAIN && sdp_sim_is_live(end) &&
	    !sdp_sim_mishap(sim, 4)) {
		sdp_sender_switch(s, end->tcp.written);
		/* The call may fail before it has queued a byte. */
		if (sdp_sim_mishap(sim, 8))
			return;
	}

	most = min(sdp_sim_write_max(sim), tx->end - tx->pos);
	if (s->state != SDP_SENDER_PLAIN)
		sdp_sim_queue(end, sdp_sim_between(sim, 1, most));
	else
		tx->pos += sdp_sim_tcp_write(end, tx->pos,
					     sdp_sim_between(sim, 1, most),
					     false);
}

/* A call is interrupted, and the program sends nothing after it. */
static void sdp_sim_give_up(struct sdp_sim_tx *tx)
{
	while (tx->count > tx->advertised && !tx->pieces[tx->count - 1].copy)
		tx->pos = tx->pieces[--tx->count].pos;
	tx->end = tx->pos;
	tx->shutdown = true;
}

/* A call takes back its pieces and copies them; other pieces stay. */
static void sdp_sim_cut(struct sdp_sim_end *end)
{
	u32 i;

	if (sdp_sim_one_in(end->sim, 2))
		for (i = end->tx.advertised; i < end->tx.count; i++)
			end->tx.pieces[i].copy = true;
}

void sdp_sim_cancel(struct sdp_sim_end *end)
{
	sdp_sim_cut(end);
	if (end->port)
		sdp_source_cancel(&end->engine.source);
}

/* The link is gone. A call may leave all that was not in doubt unsent. */
void sdp_sim_unpin(struct sdp_sim_end *end)
{
	u32 i;

	if (sdp_sim_mishap(end->sim, 16))
		sdp_sim_give_up(&end->tx);
	for (i = 0; i < end->tx.count; i++)
		end->tx.pieces[i].copy = true;
}

/* Return: true if those were the oldest piece's last bytes, and it is gone. */
bool sdp_sim_moved(struct sdp_sim_end *end, u32 len)
{
	struct sdp_sim_piece *piece = end->tx.pieces;

	sdp_sim_require(end->sim, end->tx.count && len <= piece->left,
			"more bytes moved than were queued");
	piece->pos += len;
	piece->left -= len;
	if (piece->left)
		return false;
	memmove(piece, piece + 1, --end->tx.count * sizeof(*piece));
	return true;
}

/* Buffers are taken away at the first moment that the engine allows. */
void sdp_sim_source_event(struct sdp_sim_end *end,
			  const struct sdp_event *event)
{
	struct sdp_sim_tx *tx = &end->tx;
	bool invalidated, gone;
	u32 advertised, i;

	sdp_sim_require(end->sim, tx->advertised, "an answer to no SrcAvail");
	if (event->taken) {
		invalidated = !tx->pieces[0].mr.rkey;
		gone = sdp_sim_taken(end, event->taken);
		sdp_sim_require(end->sim, event->finished == gone,
				"the engine has lost count of a SrcAvail");
		sdp_sim_require(end->sim, invalidated || !gone,
				"the last RdmaRdCompl did not invalidate");
		tx->advertised -= event->finished;
		return;
	}

	advertised = tx->advertised;
	tx->advertised = 0;
	if (event->declined && sdp_sim_mishap(end->sim, 16))
		sdp_sim_give_up(tx);
	for (i = 0; i < advertised; i++) {
		tx->pieces[i].mr.rkey = 0;
		tx->pieces[i].copy = event->declined;
	}
	if (event->declined)
		sdp_sim_cut(end);
}

static void sdp_sim_send(struct sdp_sim_end *end, const struct sdp_msg *msg,
			 u32 pos)
{
	struct sdp_sim_tx *tx = &end->tx;

	sdp_sim_post_send(end->port, msg, pos);
	if (msg->payload)
		sdp_sim_retain(end, msg->payload, msg);
	if (msg->payload || msg->mid == SDP_MID_RDMA_WR_COMPL) {
		tx->data_seq = msg->mseq;
		tx->unacked = true;
		tx->writing = false;
	}
}

static void sdp_sim_send_data(struct sdp_sim_end *end,
			      const struct sdp_sim_piece *piece)
{
	u32 len = min(piece->left, end->engine.source.max_payload);
	struct sdp_msg msg;

	sdp_engine_send_data(&end->engine, len,
			     piece->urgent && len == piece->left, &msg);
	sdp_sim_send(end, &msg, piece->pos);
}

static void sdp_sim_rdma_write(struct sdp_sim_end *end,
			       const struct sdp_sim_piece *piece,
			       struct sdp_advert *target)
{
	target->len = min(target->len, piece->left);
	sdp_sim_post_write(end->port, target, piece->pos);
	sdp_source_wrote(&end->engine.source, target->len);
	sdp_sim_retain(end, target->len, NULL);
	end->tx.writing = true;
}

static void sdp_sim_advertise(struct sdp_sim_end *end,
			      struct sdp_sim_piece *piece)
{
	u32 out = ++end->tx.advertised, max = end->port->theirs.max_adverts;
	struct sdp_sim *sim = end->sim;
	struct sdp_msg msg;

	sdp_sim_require(sim, out <= max, "more SrcAvails than MaxAdverts");
	sim->saw[SDP_SAW_ALL_ADVERTS_OUT] += out == max;

	piece->mr = sdp_sim_expose(sim, piece->left);
	piece->mr_pos = piece->pos;
	sdp_engine_src_avail(&end->engine, &piece->mr, &msg);
	sdp_sim_send(end, &msg, piece->pos);
}

static bool sdp_sim_next_piece(struct sdp_sim_end *end)
{
	struct sdp_sim_piece *piece = end->tx.pieces + end->tx.advertised;
	struct sdp_engine *engine = &end->engine;
	struct sdp_advert target;

	if (end->tx.advertised == end->tx.count || engine->detach)
		return false;

	if (piece->left <= sdp_source_inline_len(&engine->source))
		piece->copy = true;
	if (piece->copy && sdp_engine_may_send_data(engine))
		sdp_sim_send_data(end, piece);
	else if (!piece->copy && sdp_source_target(&engine->source, &target))
		sdp_sim_rdma_write(end, piece, &target);
	else if (!piece->copy && sdp_engine_may_src_avail(engine))
		sdp_sim_advertise(end, piece);
	else
		return false;
	return true;
}

static bool sdp_sim_stream(struct sdp_sim_end *end)
{
	struct sdp_source *source = &end->engine.source;

	if (end->anchor.tx.state != SDP_SENDER_LINK)
		return false;
	if (sdp_sim_next_piece(end))
		return true;
	if (!source->written || source->close_due)
		return false;
	sdp_source_close_target(source);
	return true;
}

void sdp_sim_transmit(struct sdp_sim_end *end)
{
	bool room = sdp_sim_queue_has_room(end);
	struct sdp_engine *e = &end->engine;
	struct sdp_msg msg;

	while (sdp_sim_has_room(end->port)) {
		if (!sdp_anchor_next(&end->anchor, e, room, &msg) &&
		    !sdp_engine_next_control(e, &msg)) {
			if (sdp_sim_stream(end))
				continue;
			if ((end->tx.shutdown && !end->tx.count) ||
			    end->tx.retained_count >= SDP_SIM_PIECES)
				sdp_engine_want_ack(e);
			if (!sdp_engine_next_idle(e, &msg))
				break;
		}
		sdp_sim_send(end, &msg, 0);
	}
}
