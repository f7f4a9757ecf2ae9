// SPDX-License-Identifier: GPL-2.0
/* What a simulated sender retains, and queues again, after conn/retain.c. */

#include "sim.h"

/* The queue's first @len bytes have gone to the link, by Data or otherwise. */
void sdp_sim_retain(struct sdp_sim_end *end, u32 len, const struct sdp_msg *msg)
{
	struct sdp_sim_tx *tx = &end->tx;

	if (msg && msg->mid == SDP_MID_DATA) {
		sdp_sim_require(end->sim, !tx->other_bytes,
				"Data follows other bytes that are in doubt");
		tx->data_len[msg->mseq % SDP_SIM_OPS] = len;
	} else {
		tx->other_bytes += len;
	}
	tx->pieces->unacked += len;
	if (len == tx->pieces->left) {
		tx->retained[tx->retained_count] = *tx->pieces;
		tx->retained[tx->retained_count].pos += len;
		tx->retained[tx->retained_count++].left = 0;
	}
	sdp_sim_moved(end, len);
}

/* Return: the position of the first byte that @end could still send. */
u32 sdp_sim_oldest(const struct sdp_sim_end *end)
{
	const struct sdp_sim_tx *tx = &end->tx;

	if (tx->retained_count)
		return tx->retained->pos - tx->retained->unacked;
	return tx->count ? tx->pieces->pos - tx->pieces->unacked : tx->pos;
}

static void sdp_sim_check_arrival(struct sdp_sim_end *end)
{
	sdp_sim_require(end->sim,
			!sdp_seq_before(end->peer->rx.pos, sdp_sim_oldest(end)),
			"the sender has dropped bytes that the peer lacks");
}

/* A piece that is wholly acknowledged goes, and its call could return. */
static void sdp_sim_release(struct sdp_sim_end *end, u32 len)
{
	struct sdp_sim_tx *tx = &end->tx;
	struct sdp_sim_piece *piece = tx->retained;

	if (!len)
		return;
	sdp_sender_acked(&end->anchor.tx, len);
	while (tx->retained_count && len >= piece->unacked) {
		len -= piece->unacked;
		memmove(piece, piece + 1,
			--tx->retained_count * sizeof(*piece));
	}
	(tx->retained_count ? piece : tx->pieces)->unacked -= len;
	sdp_sim_check_arrival(end);
}

/* Let go of what is acknowledged by now, and was not by MSeqAck @seq. */
void sdp_sim_acknowledged(struct sdp_sim_end *end, u32 seq)
{
	struct sdp_sim_tx *tx = &end->tx;
	struct sdp_engine *e = &end->engine;

	while (seq++ != e->credit->tx_acked) {
		sdp_sim_release(end, tx->data_len[seq % SDP_SIM_OPS]);
		tx->data_len[seq % SDP_SIM_OPS] = 0;
	}
	if (sdp_engine_unacked(e) || e->source.written)
		return;
	sdp_sim_release(end, tx->other_bytes);
	tx->other_bytes = 0;
}

/*
 * The peer has read the queue's first @len bytes.
 * Return: true if those were the last of their piece.
 */
bool sdp_sim_taken(struct sdp_sim_end *end, u32 len)
{
	bool gone;

	sdp_sim_require(end->sim, !sdp_sim_retains(end),
			"a Read is reported ahead of bytes that are in doubt");
	sdp_sender_acked(&end->anchor.tx, len);
	gone = sdp_sim_moved(end, len);
	sdp_sim_check_arrival(end);
	return gone;
}

/* The link is gone. Return: how many bytes in doubt are queued again. */
u32 sdp_sim_recall(struct sdp_sim_end *end)
{
	struct sdp_sim_tx *tx = &end->tx;
	u32 kept = tx->retained_count, doubt = 0, i;
	struct sdp_sim_piece *piece = tx->pieces;

	memmove(piece + kept, piece, tx->count * sizeof(*piece));
	memcpy(piece, tx->retained, kept * sizeof(*piece));
	tx->count += kept;
	for (i = 0; i < tx->count; i++, piece++) {
		bool offered = i >= kept && i < kept + tx->advertised;

		doubt += piece->unacked + (offered ? piece->left : 0);
		piece->copy |= offered || piece->unacked;
		piece->pos -= piece->unacked;
		piece->left += piece->unacked;
		piece->unacked = 0;
		piece->mr.rkey = 0;
	}

	memset(tx->data_len, 0, sizeof(tx->data_len));
	tx->retained_count = 0;
	tx->other_bytes = 0;
	tx->advertised = 0;
	tx->unacked = false;
	tx->writing = false;
	return doubt;
}

/* A Ready has shown that the queue's first @len bytes did arrive. */
void sdp_sim_skip(struct sdp_sim_end *end, u32 len)
{
	u32 step;

	for (; len; len -= step) {
		step = min(len, end->tx.pieces->left);
		end->sim->saw[sdp_sim_moved(end, step) ? SDP_SAW_PIECE_SKIPPED :
			      SDP_SAW_PART_SKIPPED]++;
	}
	sdp_sim_check_arrival(end);
}
