// SPDX-License-Identifier: GPL-2.0
/* The simulated anchor, and what an end writes to it and takes from it. */

#include "sim.h"

static u32 sdp_sim_tcp_put(struct sdp_sim_end *end, const u8 *bytes, u32 len)
{
	struct sdp_sim_tcp *tcp = &end->tcp;
	u32 i, at;

	sdp_sim_require(end->sim, !end->anchor.strict,
			"a strict end has written to TCP");
	len = min(len, tcp->window - (tcp->written - tcp->read));
	for (i = 0; i < len; i++) {
		at = tcp->written++ % SDP_SIM_TCP_BYTES;
		tcp->bytes[at] = bytes[i];
		tcp->urgent[at] = false;
	}
	end->sim->activity += len;
	return len;
}

/* Return: how many of the stream's @len bytes from @pos on TCP has taken. */
u32 sdp_sim_tcp_write(struct sdp_sim_end *end, u32 pos, u32 len, bool urgent)
{
	struct sdp_sim_tcp *tcp = &end->tcp;
	u32 taken = tcp->window - (tcp->written - tcp->read);
	u8 bytes[SDP_SIM_TCP_BYTES];

	taken = min(taken, len);
	sdp_sim_fill(bytes, pos, taken);
	sdp_sim_tcp_put(end, bytes, taken);
	if (urgent && taken == len)
		tcp->urgent[(tcp->written - 1) % SDP_SIM_TCP_BYTES] = true;
	return taken;
}

/* Return: true once TCP has all of the record. */
static bool sdp_sim_tcp_record(struct sdp_sim_end *end)
{
	struct sdp_resume resume = sdp_anchor_record(&end->anchor);
	struct sdp_sim_tx *tx = &end->tx;
	u8 *rest;

	if (!tx->record_left) {
		sdp_resume_encode(&resume, tx->record);
		tx->record_left = SDP_RECORD_LEN;
	}
	rest = tx->record + SDP_RECORD_LEN - tx->record_left;
	tx->record_left -= sdp_sim_tcp_put(end, rest, tx->record_left);
	return !tx->record_left;
}

static void sdp_sim_tcp_return(struct sdp_sim_end *end)
{
	struct sdp_sender *s = &end->anchor.tx;
	struct sdp_sim_tx *tx = &end->tx;
	u32 len;

	end->sim->saw[SDP_SAW_RETURNING_BESIDE_LINK] += !!end->port;
	if (s->resume_due && !sdp_sim_tcp_record(end))
		return;
	s->resume_due = false;
	while (tx->count) {
		len = sdp_sim_tcp_write(end, tx->pieces->pos, tx->pieces->left,
					tx->pieces->urgent);
		if (!sdp_sim_moved(end, len))
			return;
	}
	sdp_sender_returned(s);
}

/* Give TCP what is due to it: a record, what is queued, or the FIN. */
void sdp_sim_tcp_transmit(struct sdp_sim_end *end)
{
	struct sdp_sender *s = &end->anchor.tx;

	if (s->state == SDP_SENDER_WAITING && !end->anchor.strict &&
	    !end->port && end->tx.count && !sdp_sim_mishap(end->sim, 4))
		sdp_sender_resume(s);
	if (s->state == SDP_SENDER_RETURNING && !sdp_sim_mishap(end->sim, 4))
		sdp_sim_tcp_return(end);

	if (end->tcp.fin || !end->tx.shutdown || end->tx.count ||
	    s->state == SDP_SENDER_RETURNING || sdp_sim_retains(end))
		return;
	end->tcp.fin = true;
	end->sim->activity++;
}

/* Some of what @end has written reaches its peer. */
void sdp_sim_tcp_arrive(struct sdp_sim_end *end)
{
	struct sdp_sim_tcp *tcp = &end->tcp;
	struct sdp_sim *sim = end->sim;

	if (tcp->slow && sim->storm)
		return;
	if (tcp->arrived != tcp->written) {
		tcp->arrived += sdp_sim_some(sim, tcp->written - tcp->arrived);
		sim->activity++;
	} else if (tcp->fin && !tcp->fin_arrived) {
		tcp->fin_arrived = true;
		sim->activity++;
	}
}

/* Take up to @most bytes. An urgent byte comes alone. Return: how many. */
static u32 sdp_sim_tcp_get(struct sdp_sim_end *end, u8 *bytes, u32 most,
			   bool *urgent)
{
	struct sdp_sim_tcp *tcp = &end->peer->tcp;
	u32 len = 0;

	most = sdp_sim_some(end->sim, min(most, tcp->arrived - tcp->read));
	*urgent = tcp->urgent[tcp->read % SDP_SIM_TCP_BYTES];
	do {
		bytes[len++] = tcp->bytes[tcp->read++ % SDP_SIM_TCP_BYTES];
	} while (len < most && !*urgent &&
		 !tcp->urgent[tcp->read % SDP_SIM_TCP_BYTES]);
	end->sim->activity++;
	return len;
}

static u32 sdp_sim_wants(struct sdp_sim_end *end)
{
	struct sdp_receiver *r = &end->anchor.rx;
	bool pending = r->pending;
	u32 len = sdp_receiver_wants(r, end->peer->tcp.read);

	if (pending && !r->pending) {
		end->sim->saw[SDP_SAW_SWITCH_OVERTAKEN] += !r->fenced;
		end->sim->activity++;
	}
	return len;
}

/* The program, whose queue is empty, reads straight from TCP if it may. */
void sdp_sim_tcp_read(struct sdp_sim_end *end)
{
	const struct sdp_sim_tcp *tcp = &end->peer->tcp;
	u8 bytes[SDP_SIM_TCP_BYTES];
	bool urgent;
	u32 len;

	if (tcp->read == tcp->arrived || sdp_sim_wants(end))
		return;
	len = sdp_sim_tcp_get(end, bytes, sizeof(bytes), &urgent);
	sdp_sim_deliver(end, bytes, len, SDP_SAW_TCP);
	if (urgent)
		end->rx.marks += end->rx.pos;
}

static void sdp_sim_input_done(struct sdp_sim_end *end)
{
	if (!sdp_sim_is_live(end))
		return;
	if (end->anchor.lost) {
		sdp_sim_require(end->sim, end->port->link->down,
				"a record has stopped a link that works");
		end->sim->saw[SDP_SAW_RECORD_TELLS_OF_LOSS]++;
		sdp_sim_stop(end);
	} else if (!end->anchor.rx.fenced) {
		sdp_sink_cancel(&end->engine.sink);
	}
}

static void sdp_sim_eof(struct sdp_sim_end *end)
{
	const struct sdp_sim_tx *tx = &end->peer->tx;
	struct sdp_sim_rx *rx = &end->rx;
	struct sdp_sim *sim = end->sim;
	/* An announced byte may have come by TCP after all. */
	bool waits = rx->signalled && end->port->peer == end->peer->port;

	sim->saw[SDP_SAW_FIN_AT_FENCE] += end->anchor.rx.fenced;
	sdp_sim_require(sim, !sdp_receiver_end(&end->anchor.rx),
			"a record was cut short");
	sdp_sim_require(sim, rx->pos == tx->end, "the stream ended short");
	sdp_sim_require(sim, rx->marks == tx->marks && !waits,
			"an urgent byte is missing");
	sdp_sim_require(sim, !rx->read_count || end->dying,
			"a Read outlasts the stream");
	sdp_sim_input_done(end);
	rx->eof = true;
	sim->activity++;
}

static void sdp_sim_input(struct sdp_sim_end *end, u32 most)
{
	const struct sdp_receiver *r = &end->anchor.rx;
	bool fenced = r->fenced, repeating = r->repeating, urgent;
	u32 seq = end->peer->tcp.read;
	u8 bytes[SDP_SIM_TCP_BYTES];
	u32 *saw = end->sim->saw;
	enum sdp_fault fault;
	u32 len, ours = 0;

	len = sdp_sim_tcp_get(end, bytes, most, &urgent);
	/* One that is repeated has had its mark already. */
	saw[SDP_SAW_URGENT_BYTE_REPEATED] += urgent && repeating;
	urgent &= !repeating;
	fault = urgent ? sdp_anchor_unmarked(&end->anchor) :
			 sdp_anchor_input(&end->anchor, seq, bytes, len, &ours);
	sdp_sim_require(end->sim, !fault, "a good record was refused");
	sdp_sim_deliver(end, bytes + ours, len - ours, SDP_SAW_PULL);
	end->rx.unread += len - ours;
	if (urgent)
		end->rx.marks += end->rx.pos;
	sdp_sim_input_done(end);

	if (repeating)
		saw[SDP_SAW_REPEAT]++;
	else if (ours)
		saw[r->fenced ? SDP_SAW_RECORD_IN_PARTS : SDP_SAW_RECORD]++;
	else if (fenced)
		saw[urgent ? SDP_SAW_URGENT_BYTE_AT_FENCE :
			     SDP_SAW_UNMARKED_BYTE]++;
}

/* Take what the receiver wants out of TCP, without the program. */
void sdp_sim_pull(struct sdp_sim_end *end)
{
	const struct sdp_sim_tcp *tcp = &end->peer->tcp;
	u32 most = sdp_sim_wants(end);

	if (tcp->read == tcp->arrived) {
		if (tcp->fin_arrived && !end->rx.eof)
			sdp_sim_eof(end);
	} else if (most && (sdp_receiver_guards(&end->anchor.rx) ||
			    sdp_sim_queue_has_room(end))) {
		sdp_sim_input(end, most);
	}
}
