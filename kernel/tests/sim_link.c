// SPDX-License-Identifier: GPL-2.0
/* The simulated device. What would break a real QP fails the test. */

#include <linux/hash.h>

#include "sim.h"

/* Each byte of a stream follows from its position. */
void sdp_sim_fill(u8 *bytes, u32 pos, u32 len)
{
	while (len--)
		*bytes++ = hash_32(pos++, 8);
}

/* Keys are never reused, so a late access cannot find a new buffer. */
struct sdp_advert sdp_sim_expose(struct sdp_sim *sim, u32 len)
{
	u32 key = ++sim->last_key;

	return (struct sdp_advert) {
		.va = ((u64)key << 32) - sdp_sim_between(sim, 0, len),
		.rkey = key,
		.len = len,
	};
}

bool sdp_sim_has_room(const struct sdp_sim_port *port)
{
	const struct sdp_sim_wire *wire = &port->wire;

	return wire->posted - wire->landed < wire->depth &&
	       wire->posted - wire->polled < SDP_SIM_OPS;
}

void sdp_sim_post_recv(struct sdp_sim_port *port)
{
	port->peer->wire.recvs++;
	sdp_credit_posted(&port->credit, 1);
}

static struct sdp_sim_op *sdp_sim_post(struct sdp_sim_port *port, bool write)
{
	struct sdp_sim_wire *wire = &port->wire;
	struct sdp_sim_op *op = &wire->ops[wire->posted++ % SDP_SIM_OPS];

	sdp_sim_require(port->sim,
			port->lease.active || port->peer->wire.polled,
			"the passive end has sent first");
	port->sim->activity++;
	op->write = write;
	return op;
}

/* Any payload is the stream's bytes from @pos on. */
void sdp_sim_post_send(struct sdp_sim_port *port, const struct sdp_msg *msg,
		       u32 pos)
{
	struct sdp_sim_op *op = sdp_sim_post(port, false);
	u32 header = sdp_msg_encode(msg, op->bytes);
	struct sdp_sim *sim = port->sim;

	op->to.len = header + msg->payload;
	op->to.rkey = msg->invalidate ? msg->advert.rkey : 0;
	sdp_sim_require(sim, op->to.len <= port->peer->buf_size,
			"a Send is larger than the peer's buffers");
	sdp_sim_fill(op->bytes + header, pos, msg->payload);

	if (msg->mid == SDP_MID_DATA && !msg->payload)
		sim->updates++;
	else
		sim->updates = 0;
	sim->saw[SDP_SAW_LAST_CREDIT] += !sdp_credit_ours(&port->credit);
	sim->saw[SDP_SAW_MSEQ_WRAPS] += !msg->mseq;
}

void sdp_sim_post_write(struct sdp_sim_port *port, const struct sdp_advert *to,
			u32 pos)
{
	struct sdp_sim_op *op = sdp_sim_post(port, true);

	op->to = *to;
	op->pos = pos;
}

/* Return: where in @mr the range @at begins. */
static u32 sdp_sim_access(struct sdp_sim *sim, const struct sdp_advert *mr,
			  const struct sdp_advert *at)
{
	sdp_sim_require(sim, mr->rkey && mr->rkey == at->rkey,
			"RDMA to a buffer that is no longer exposed");
	sdp_sim_require(sim, at->va >= mr->va &&
			at->va + at->len <= mr->va + mr->len,
			"RDMA beyond the ends of a buffer");
	return at->va - mr->va;
}

static struct sdp_sim_piece *sdp_sim_find_piece(struct sdp_sim_end *end,
						u32 key)
{
	u32 i = 0;

	while (i < end->tx.count && end->tx.pieces[i].mr.rkey != key)
		i++;
	sdp_sim_require(end->sim, i < end->tx.count, "use of a dead key");
	return &end->tx.pieces[i];
}

static void sdp_sim_invalidate(struct sdp_sim_end *end, u32 key)
{
	if (end->rx.advert.rkey == key)
		end->rx.advert.rkey = 0;
	else
		sdp_sim_find_piece(end, key)->mr.rkey = 0;
}

/* The oldest op of @port takes effect, perhaps long before the peer polls. */
void sdp_sim_land(struct sdp_sim_port *port)
{
	struct sdp_sim_wire *wire = &port->wire;
	struct sdp_sim *sim = port->sim;
	const struct sdp_sim_op *op;
	struct sdp_sim_end *to;
	u32 offset;

	if (wire->landed == wire->posted || port->link->down)
		return;

	sim->activity++;
	to = port->peer->user;
	op = &wire->ops[wire->landed++ % SDP_SIM_OPS];
	sdp_sim_require(sim, to || !op->to.rkey, "use of a key on a free link");
	if (op->write) {
		sdp_sim_require(sim, port->user &&
				!sdp_seq_before(op->pos,
						sdp_sim_oldest(port->user)),
				"a Write from a buffer that was given back");
		offset = sdp_sim_access(sim, &to->rx.advert, &op->to);
		sdp_sim_fill(to->rx.sink_bytes + offset, op->pos, op->to.len);
		to->rx.sink_written += op->to.len;
		return;
	}
	sdp_sim_require(sim, wire->recvs, "a Send found no buffer");
	wire->recvs--;
	if (op->to.rkey)
		sdp_sim_invalidate(to, op->to.rkey);
}

/* Carry out an RDMA Read. Later Sends may have overtaken it. */
void sdp_sim_fetch(struct sdp_sim_end *end, const struct sdp_advert *from,
		   u8 *bytes)
{
	struct sdp_sim_piece *piece = sdp_sim_find_piece(end->peer, from->rkey);
	u32 offset = sdp_sim_access(end->sim, &piece->mr, from);

	sdp_sim_fill(bytes, piece->mr_pos + offset, from->len);
}
