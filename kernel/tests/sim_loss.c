// SPDX-License-Identifier: GPL-2.0
/* The ways in which a simulated link fails, and in which its ends find out. */

#include "sim.h"

/* Let @link fail. @how is below SDP_SIM_FAILURES. */
void sdp_sim_fail(struct sdp_sim_link *link, u32 how)
{
	bool delivered = how % 2;
	u32 deaf = how / 2;
	int host;

	for (host = 0; host < 2; host++) {
		struct sdp_sim_port *port = &link->ports[host];

		while (delivered && !link->down &&
		       port->wire.landed != port->wire.posted)
			sdp_sim_land(port);
		port->deaf = deaf & BIT(host);
	}
	link->down = true;
	link->lost = true;
}

/*
 * Count nothing more that the link of @end brings. Until sdp_sim_flush() has
 * destroyed it, the peer can still use it, and TCP goes on.
 */
void sdp_sim_stop(struct sdp_sim_end *end)
{
	struct sdp_sim_port *port = end->port;

	if (!sdp_sim_is_live(end))
		return;
	end->dying = true;
	/* Leaving messages unread is an accident too. */
	port->link->lost |= !port->link->down ||
			    port->peer->wire.polled != port->peer->wire.landed;
	end->sim->activity++;
}

/* The attached link is down. Only an accident may cost the last messages. */
void sdp_sim_lost(struct sdp_sim_end *end)
{
	if (!end->port->link->lost || sdp_sim_one_in(end->sim, 2))
		sdp_sim_take(end->port, SDP_SIM_OPS);
	sdp_sim_stop(end);
}

/* Silence tells only an end that waits for something, as conn/'s timers do. */
void sdp_sim_time_out(struct sdp_sim_end *end)
{
	const struct sdp_engine *e = &end->engine;

	if (end->port->link->down &&
	    (end->tx.count || sdp_sim_retains(end) || e->sink.reads ||
	     e->sink.cancel || e->detach || e->probe))
		sdp_sim_stop(end);
}
