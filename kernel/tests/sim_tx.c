// SPDX-License-Identifier: GPL-2.0
/* The sending half of a simulated end, after conn/output.c and its ZCopy. */

#include "sim.h"

/* The program queues some more of its stream, or else shuts it down. */
void sdp_sim_write(struct sdp_sim_end *end)
{
	struct sdp_sim_tx *tx = &end->tx;
	struct sdp_sim *sim = end->sim;
	struct sdp_sim_piece *piece;
	u32 len;

	tx->shutdown = tx->pos == tx->end;
	if (tx->shutdown || tx->count == SDP_SIM_PIECES)
		return;

	len = sdp_sim_between(sim, 1, min_t(u32, tx->end - tx->pos,
					    SDP_SIM_OP_BYTES));
	piece = &tx->pieces[tx->count++];
	*piece = (struct sdp_sim_piece) {
		.pos = tx->pos,
		.left = len,
		.copy = len == 1 || sdp_sim_one_in(sim, 4),
	};
	tx->pos += len;

	if (!piece->copy) {
		sdp_engine_pipeline(&end->engine);
	} else if (sdp_sim_one_in(sim, 4)) {
		piece->urgent = true;
		tx->marks += tx->pos;
		sdp_engine_urgent(&end->engine);
	}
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
	sdp_source_cancel(&end->engine.source);
}

/* Return: true if those were the oldest piece's last bytes, and it is gone. */
static bool sdp_sim_moved(struct sdp_sim_end *end, u32 len)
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
void sdp_sim_answered(struct sdp_sim_end *end, const struct sdp_event *event)
{
	struct sdp_sim_tx *tx = &end->tx;
	bool invalidated, gone;
	u32 i;

	sdp_sim_require(end->sim, tx->advertised, "an answer to no SrcAvail");
	if (event->taken) {
		invalidated = !tx->pieces[0].mr.rkey;
		gone = sdp_sim_moved(end, event->taken);
		sdp_sim_require(end->sim, event->finished == gone,
				"the engine has lost count of a SrcAvail");
		sdp_sim_require(end->sim, invalidated || !gone,
				"the last RdmaRdCompl did not invalidate");
		tx->advertised -= event->finished;
		return;
	}

	for (i = 0; i < tx->advertised; i++) {
		tx->pieces[i].mr.rkey = 0;
		tx->pieces[i].copy = event->declined;
	}
	tx->advertised = 0;
	if (event->declined)
		sdp_sim_cut(end);
}

static void sdp_sim_send_data(struct sdp_sim_end *end,
			      const struct sdp_sim_piece *piece)
{
	u32 len = min(piece->left, end->engine.source.max_payload);
	struct sdp_msg msg;

	sdp_engine_send_data(&end->engine, len,
			     piece->urgent && len == piece->left, &msg);
	sdp_sim_post_send(end, &msg, piece->pos);
	sdp_sim_moved(end, len);
}

static void sdp_sim_rdma_write(struct sdp_sim_end *end,
			       const struct sdp_sim_piece *piece,
			       struct sdp_advert *target)
{
	target->len = min(target->len, piece->left);
	sdp_sim_post_write(end, target, piece->pos);
	sdp_source_wrote(&end->engine.source, target->len);
	sdp_sim_moved(end, target->len);
}

static void sdp_sim_advertise(struct sdp_sim_end *end,
			      struct sdp_sim_piece *piece)
{
	u32 out = ++end->tx.advertised, max = end->peer->max_adverts;
	struct sdp_sim *sim = end->sim;
	struct sdp_msg msg;

	sdp_sim_require(sim, out <= max, "more SrcAvails than MaxAdverts");
	sim->saw[SDP_SAW_ALL_ADVERTS_OUT] += out == max;

	piece->mr = sdp_sim_expose(sim, piece->left);
	piece->mr_pos = piece->pos;
	sdp_engine_src_avail(&end->engine, &piece->mr, &msg);
	sdp_sim_post_send(end, &msg, piece->pos);
	if (msg.payload)
		sdp_sim_moved(end, msg.payload);
}

static bool sdp_sim_next_piece(struct sdp_sim_end *end)
{
	struct sdp_sim_piece *piece = end->tx.pieces + end->tx.advertised;
	struct sdp_engine *engine = &end->engine;
	struct sdp_advert target;

	if (end->tx.advertised == end->tx.count)
		return false;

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

	if (sdp_sim_next_piece(end))
		return true;
	if (!source->written || source->close_due)
		return false;
	sdp_source_close_target(source);
	return true;
}

void sdp_sim_transmit(struct sdp_sim_end *end)
{
	struct sdp_msg msg;

	while (sdp_sim_has_room(end)) {
		if (!sdp_engine_next_control(&end->engine, &msg)) {
			if (sdp_sim_stream(end))
				continue;
			if (end->tx.shutdown && !end->tx.count)
				sdp_engine_shutdown(&end->engine);
			if (!sdp_engine_next_idle(&end->engine, &msg))
				break;
		}
		sdp_sim_post_send(end, &msg, 0);
	}
}
