// SPDX-License-Identifier: GPL-2.0
/* Simulated links: how they are made, and run while they are free. */

#include "sim.h"

#define SDP_SIM_FREE_RING	(SDP_MIN_BUFS + 2)

static void sdp_sim_pool_refill(struct sdp_sim_port *port)
{
	while (port->credit.posted < SDP_SIM_FREE_RING)
		sdp_sim_post_recv(port);
}

/* Set up the direction from @port to its peer. */
static void sdp_sim_wire_up(struct sdp_sim_port *port)
{
	struct sdp_sim *sim = port->sim;
	u32 seq = sdp_sim_counter(sim, 40);

	port->credit.tx_seq = seq;
	port->credit.tx_acked = seq;
	port->peer->credit.rx_seq = seq;
	port->non_discards = sdp_sim_counter(sim, 8);
	port->buf_size = sdp_sim_between(sim, SDP_MIN_BUF_SIZE,
					 SDP_SIM_OP_BYTES);
	port->wire.depth = sdp_sim_one_in(sim, 2) ? sdp_sim_between(sim, 1, 3) :
						    SDP_SIM_OPS;
}

static void sdp_sim_greet(struct sdp_sim_port *port)
{
	const struct sdp_sim_plan *plan = port->sim->plan;
	struct sdp_hello *hello = &port->peer->theirs;

	sdp_sim_pool_refill(port);
	sdp_lease_hello(&port->lease, &port->credit, port->buf_size, hello);
	hello->max_adverts = sdp_sim_between(port->sim, plan->adverts_min,
					     plan->adverts_max);
}

/* Make link @n afresh. Either host may have dialled, not only the @owner. */
static void sdp_sim_dial(struct sdp_sim *sim, u32 n, int owner)
{
	struct sdp_sim_link *link = &sim->links[n];
	struct sdp_sim_port *ports = link->ports;
	int host, active = sdp_sim_one_in(sim, 2);

	link->down = false;
	link->lost = false;
	for (host = 0; host < 2; host++)
		ports[host] = (struct sdp_sim_port) {
			.sim = sim,
			.link = link,
			.peer = &ports[!host],
			.wire.ops = sim->ops[n][host],
			.alive = true,
		};
	for (host = 0; host < 2; host++)
		sdp_sim_wire_up(&ports[host]);
	for (host = 0; host < 2; host++)
		sdp_sim_greet(&ports[host]);
	for (host = 0; host < 2; host++)
		sdp_lease_start(&ports[host].lease, &ports[host].theirs,
				host == active, host == owner);
}

static bool sdp_sim_is_spare(const struct sdp_sim_port *port)
{
	return port->alive && port->lease.owner && !port->user && !port->asker;
}

static void sdp_sim_stop_asking(struct sdp_sim_port *port)
{
	if (port->asker)
		port->asker->asking = NULL;
	port->asker = NULL;
}

static void sdp_sim_pool_transmit(struct sdp_sim_port *port)
{
	struct sdp_attach attach;
	struct sdp_msg msg;

	sdp_sim_pool_refill(port);
	if (port->asker && sdp_sim_has_room(port) &&
	    sdp_lease_may_attach(&port->lease)) {
		if (sdp_sim_prepare(port->asker, &attach)) {
			sdp_lease_attach(&port->lease, &attach, &msg);
			sdp_sim_post_send(port, &msg, 0);
		} else {
			sdp_sim_stop_asking(port);
		}
	}
	if (sdp_sim_has_room(port) && sdp_lease_next(&port->lease, &msg))
		sdp_sim_post_send(port, &msg, 0);
}

/* Have a free link attached to @end, or else a new one, if there is room. */
void sdp_sim_ask(struct sdp_sim_end *end)
{
	struct sdp_sim *sim = end->sim;
	struct sdp_sim_port *port;
	u32 i, n;

	if (end->port || end->asking || sdp_sim_is_closed(end))
		return;

	n = sdp_sim_between(sim, 0, SDP_SIM_LINKS - 1);
	for (i = 0; i < 2 * SDP_SIM_LINKS; i++, n = (n + 1) % SDP_SIM_LINKS) {
		port = &sim->links[n].ports[end->host];
		if (i >= SDP_SIM_LINKS - 1 && !port->alive &&
		    !sim->links[n].ports[!end->host].alive)
			sdp_sim_dial(sim, n, end->host);
		if (sdp_sim_is_spare(port)) {
			port->asker = end;
			end->asking = port;
			sdp_sim_pool_transmit(port);
			return;
		}
	}
}

/* The peer finds out when it polls. */
void sdp_sim_destroy(struct sdp_sim_port *port)
{
	sdp_sim_stop_asking(port);
	port->alive = false;
	port->link->down = true;
	port->sim->activity++;
}

/* The owner gives up a free link, but not before its last message has left. */
void sdp_sim_expire(struct sdp_sim_port *port)
{
	if (sdp_sim_is_spare(port) && port->wire.landed == port->wire.posted)
		sdp_sim_destroy(port);
}

static void sdp_sim_pool_receive(struct sdp_sim_port *port,
				 const struct sdp_msg *msg)
{
	struct sdp_sim_end *asker = port->asker;
	struct sdp_attach reply = {};

	sdp_sim_accept(port->sim, sdp_lease_receive(&port->lease, msg), msg);
	if (msg->mid == SDP_MID_ATTACH) {
		sdp_sim_attach(port, &msg->attach, &reply);
		if (reply.refusal)
			sdp_lease_refuse(&port->lease, &reply);
	} else if (msg->mid == SDP_MID_ATTACH_REPLY) {
		sdp_sim_stop_asking(port);
		if (!sdp_sim_answered(asker, port, &msg->attach))
			sdp_sim_destroy(port);
	} else {
		port->sim->saw[SDP_SAW_LEFTOVER] += msg->mid != SDP_MID_DATA;
	}
}

/* Handle up to @batch of the ops that have landed at @port. */
void sdp_sim_take(struct sdp_sim_port *port, u32 batch)
{
	struct sdp_sim_wire *wire = &port->peer->wire;
	const struct sdp_sim_op *op;
	struct sdp_msg msg;

	while (batch-- && port->alive && wire->polled != wire->landed) {
		if (port->user && !sdp_sim_is_running(port->user))
			return;
		op = &wire->ops[wire->polled++ % SDP_SIM_OPS];
		port->sim->activity++;
		if (op->write)
			continue;

		sdp_sim_accept(port->sim,
			       sdp_msg_decode(&msg, op->bytes, op->to.len),
			       &msg);
		if (port->user)
			sdp_sim_receive(port->user, &msg,
					op->bytes + op->to.len - msg.payload);
		else
			sdp_sim_pool_receive(port, &msg);
	}
}

/* In a storm, a host may go on for long with a link that is down. */
void sdp_sim_poll(struct sdp_sim_port *port)
{
	struct sdp_sim *sim = port->sim;

	if (!port->alive || (port->slow && sim->storm))
		return;
	if (port->link->down && !(port->deaf && port->user) &&
	    (!sim->storm || sdp_sim_one_in(sim, 4))) {
		if (port->user)
			sdp_sim_lost(port->user);
		else
			sdp_sim_destroy(port);
		return;
	}

	if (port->peer->wire.polled != port->peer->wire.landed)
		sdp_sim_take(port, sdp_sim_between(sim, 1, 4));
	if (port->user)
		sdp_sim_flush(port->user);
	if (port->alive && !port->user)
		sdp_sim_pool_transmit(port);
}
