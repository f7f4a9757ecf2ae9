// SPDX-License-Identifier: GPL-2.0
/* The life of a simulated end: how it gets links, and how they go. */

#include "sim.h"

/* Set up @end, and the direction from it to its peer. */
static void sdp_sim_aim(struct sdp_sim_end *end, bool client, u32 most)
{
	struct sdp_sim_rx *rx = &end->peer->rx;
	struct sdp_sim_tcp *tcp = &end->tcp;
	struct sdp_sim *sim = end->sim;

	sdp_anchor_init(&end->anchor, client, sdp_sim_one_in(sim, 3));
	end->tx.pos = prandom_u32_state(&sim->random);
	end->tx.end = end->tx.pos + sdp_sim_between(sim, 0, most);

	/* As if the connection were old, so that offsets outgrow 32 bits. */
	if (sdp_sim_one_in(sim, 2))
		end->anchor.tx.offset = sdp_sim_counter(sim, most);

	tcp->window = sdp_sim_some(sim, SDP_SIM_TCP_BYTES);
	tcp->written = sdp_sim_counter(sim, 100);
	tcp->arrived = tcp->written;
	tcp->read = tcp->written;

	rx->pos = end->tx.pos;
	rx->ring = sdp_sim_between(sim, sim->plan->ring_min,
				   sim->plan->ring_max);
	rx->budget = sdp_sim_between(sim, 1, rx->ring * sdp_sim_write_max(sim));
}

/* Make a new connection of two @ends that are done with their last. */
void sdp_sim_connect(struct sdp_sim_end *ends)
{
	struct sdp_sim *sim = ends->sim;
	/* When both streams are all but empty, the two closes meet. */
	u32 most = sdp_sim_one_in(sim, 4) ? 1 : sim->plan->stream_max;
	u32 number = sdp_sim_counter(sim, 2);
	bool client = sdp_sim_one_in(sim, 2);
	int host;

	sim->last_conn++;
	memset(ends, 0, 2 * sizeof(*ends));
	for (host = 0; host < 2; host++) {
		ends[host].sim = sim;
		ends[host].peer = &ends[!host];
		ends[host].conn = sim->last_conn;
		ends[host].host = host;
		sdp_sim_aim(&ends[host], host == client, most);
	}
	for (host = 0; host < 2; host++) {
		ends[host].anchor.number = number;
		ends[host].anchor.rx.offset = ends[!host].anchor.tx.offset;
		ends[host].anchor.rx.base = ends[!host].anchor.tx.offset;
	}
}

/* Return: false if @end no longer wants the Attach that it asked for. */
bool sdp_sim_prepare(struct sdp_sim_end *end, struct sdp_attach *ours)
{
	if (end->port || sdp_sim_is_closed(end))
		return false;
	sdp_anchor_ask(&end->anchor, sdp_sim_queue_has_room(end), ours);
	ours->name = (struct sdp_name) { .seq = end->conn };
	return true;
}

static void sdp_sim_borrow(struct sdp_sim_end *end, struct sdp_sim_port *port,
			   const struct sdp_attach *theirs, bool ours)
{
	struct sdp_engine *e = &end->engine;

	end->sim->saw[SDP_SAW_LINK_REUSED] += port->last_conn &&
					      port->last_conn != end->conn;
	port->last_conn = end->conn;
	port->user = end;
	end->port = port;
	sdp_engine_init(e, &port->credit, port->buf_size, &port->theirs);
	e->source.non_discards = port->non_discards;
	e->sink.non_discards = port->peer->non_discards;
	sdp_anchor_attached(&end->anchor, theirs, ours);
}

/* Return: why @end refuses the Attach. If it does not, it has no link left. */
static enum sdp_refusal sdp_sim_judge(struct sdp_sim_end *end,
				      const struct sdp_attach *theirs)
{
	struct sdp_sim *sim = end->sim;

	if (sdp_sim_is_closed(end))
		return SDP_REFUSAL_CLOSED;
	if (end->port && (end->dying || end->engine.detach)) {
		sim->saw[SDP_SAW_ATTACH_MEETS_DETACH] += !end->dying;
		return SDP_REFUSAL_LATER;
	}
	if (sdp_sim_mishap(sim, 16))
		return SDP_REFUSAL_LATER;

	sim->saw[SDP_SAW_ATTACHES_TIE] += theirs->number == end->anchor.number;
	if (!sdp_anchor_supersedes(&end->anchor, theirs)) {
		sim->saw[SDP_SAW_ATTACH_SUPERSEDED]++;
		return SDP_REFUSAL_SUPERSEDED;
	}
	if (end->port) {
		sdp_sim_require(sim, end->port->link->down,
				"an Attach has ousted a link that works");
		sim->saw[SDP_SAW_ATTACH_REPLACES_LINK]++;
		sdp_sim_lost(end);
		return SDP_REFUSAL_LATER;
	}
	return sdp_sim_mishap(sim, 16) ? SDP_REFUSAL_RESOURCES :
					 SDP_REFUSAL_NONE;
}

/* The peer's Attach has come to @port. @reply is filled in, to refuse it. */
void sdp_sim_attach(struct sdp_sim_port *port, const struct sdp_attach *theirs,
		    struct sdp_attach *reply)
{
	struct sdp_sim_end *end = port->sim->ends + (port - port->link->ports);
	enum sdp_refusal why;

	while (end->conn != theirs->name.seq) {
		end += 2;
		if (end >= port->sim->ends + SDP_SIM_ENDS) {
			reply->refusal = SDP_REFUSAL_UNKNOWN;
			return;
		}
	}
	why = sdp_sim_judge(end, theirs);
	if (why)
		sdp_anchor_refuse(&end->anchor, why, reply);
	else
		sdp_sim_borrow(end, port, theirs, false);
}

/* Return: false if the peer has accepted, but @end does not take the link. */
bool sdp_sim_answered(struct sdp_sim_end *end, struct sdp_sim_port *port,
		      const struct sdp_attach *reply)
{
	struct sdp_sim *sim = end->sim;

	if (reply->refusal) {
		if (reply->refusal == SDP_REFUSAL_SUPERSEDED)
			sdp_anchor_refused(&end->anchor, reply);
		return true;
	}
	if (!sdp_anchor_is_current(&end->anchor, reply)) {
		sdp_sim_require(sim, port->link->down,
				"an acceptance that holds counts as stale");
		sim->saw[SDP_SAW_STALE_ACCEPTANCE]++;
		return false;
	}
	sdp_sim_require(sim, !end->port, "two links for one connection");
	sdp_sim_borrow(end, port, reply, true);
	return true;
}

/* Begin to give the link back. */
void sdp_sim_detach(struct sdp_sim_end *end)
{
	if (!sdp_sim_is_live(end) || end->engine.detach)
		return;
	sdp_engine_detach(&end->engine, SDP_REFUSAL_IDLE);
	sdp_source_cancel(&end->engine.source);
	sdp_source_close_target(&end->engine.source);
	if (sdp_sim_one_in(end->sim, 2))
		sdp_sink_decline(&end->engine.sink);
}

static void sdp_sim_let_go(struct sdp_sim_end *end)
{
	u32 doubt = sdp_sim_recall(end);

	sdp_sim_unpin(end);
	end->port->user = NULL;
	end->port = NULL;
	end->dying = false;
	end->rx.advert = (struct sdp_advert) {};
	end->rx.read_count = 0;
	end->rx.signalled = false;
	end->sim->activity++;
	sdp_anchor_detached(&end->anchor, &end->engine, doubt);
}

/* Would bytes be in doubt if the link were lost? By the simulator's books. */
static bool sdp_sim_in_doubt(const struct sdp_sim_end *end)
{
	const struct sdp_sim_tx *tx = &end->tx;
	bool doubt = tx->unacked || tx->advertised || tx->writing;

	sdp_sim_require(end->sim, doubt == sdp_engine_in_flight(&end->engine),
			"the engine is wrong about bytes in flight");
	sdp_sim_require(end->sim, doubt || !sdp_sim_retains(end),
			"bytes are retained, though none is in doubt");
	return doubt;
}

static void sdp_sim_return(struct sdp_sim_end *end)
{
	sdp_sim_require(end->sim, !sdp_sim_in_doubt(end) &&
			!end->rx.advert.len && !end->rx.read_count,
			"the engine has finished too soon");
	sdp_lease_renew(&end->port->lease);
	sdp_sim_let_go(end);
}

static void sdp_sim_bury(struct sdp_sim_end *end)
{
	bool doubt = sdp_sim_in_doubt(end);

	sdp_sim_require(end->sim, !doubt || end->port->link->lost,
			"bytes are in doubt, though no link was lost");
	sdp_sim_watch_loss(end);
	sdp_sim_destroy(end->port);
	sdp_sim_let_go(end);
}

/*
 * A program that has all that was written may close, and TCP would answer
 * anything more by a reset. So its end has to know when more may come.
 */
static void sdp_sim_check_close(const struct sdp_sim_end *end)
{
	const struct sdp_sim_end *peer = end->peer;

	if (peer->anchor.strict || end->rx.pos != peer->tx.pos ||
	    (sdp_sim_oldest(peer) == peer->tx.pos &&
	     peer->tcp.read == peer->tcp.written))
		return;
	sdp_sim_require(end->sim,
			sdp_anchor_may_repeat(&end->anchor,
					      end->port ? &end->engine : NULL),
			"a repeat could come unexpected");
}

/* Do what needs neither the program nor the peer. */
void sdp_sim_flush(struct sdp_sim_end *end)
{
	/* A device takes its time to let go. */
	if (end->dying && !sdp_sim_mishap(end->sim, 2))
		sdp_sim_bury(end);
	sdp_sim_tcp_transmit(end);
	if (sdp_sim_is_closed(end))
		sdp_sim_detach(end);
	if (sdp_sim_is_running(end)) {
		sdp_sim_refill(end);
		sdp_sim_transmit(end);
	}
	/* A real link may have to wait for its last completions. */
	if (sdp_sim_is_live(end) && sdp_engine_finished(&end->engine) &&
	    !sdp_sim_mishap(end->sim, 2))
		sdp_sim_return(end);
	sdp_sim_check_close(end);
}
