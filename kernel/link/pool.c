// SPDX-License-Identifier: GPL-2.0
/*
 * The pool: getting a link for a connection, taking the peer's Dials, and
 * running each link for as long as it is not lent.
 */

#include "internal.h"

/* For a new link's first message, and for an old one's last to leave. */
#define SDP_GREET_TIMEOUT	(20 * HZ)
#define SDP_DRAIN_TIMEOUT	(5 * HZ)

/* A device that has not flushed its queues by then never will. */
#define SDP_FLUSH_TIMEOUT	HZ

/* A kept link that is silent for several resends of an Attach has died. */
#define SDP_KEPT_TIMEOUT	(4 * HZ)

/* rdma_cm repeats a lost request after 5 to 6 s. */
#define SDP_LATE_TIMEOUT	(7 * HZ)

/* Of the links to one peer that have yet to bring a message, by their cause. */
#define SDP_DIAL_BACKS_MAX	8
#define SDP_DIALS_MAX		32
#define SDP_ACCEPTS_MAX		(2 * SDP_DIALS_MAX)

/* The owner is the one to give a free link up, so the other end waits more. */
#define SDP_KEEP_MARGIN		(5 * HZ)

#define SDP_ZERO_WRITE_DELAY	(HZ / 100)

/* From sdp_pool_run(), when the link has a user again. */
#define SDP_LENT		1

static const struct sdp_service_ops *sdp_sockets;

/* Return: true if the one who asked has borrowed the link. */
static bool sdp_pool_answer(struct sdp_link *link,
			    const struct sdp_attach *reply, int error)
{
	const struct sdp_ask_ops *ops = link->ask_ops;
	bool accepted = reply && !reply->refusal;

	link->ask_ops = NULL;
	link->since = jiffies;
	return ops->answered(link->ask_ctx, accepted ? link : NULL, reply,
			     error);
}

/* A link that is not lent has ended by @error. */
static void sdp_pool_failed(struct sdp_link *link, int error)
{
	struct sdp_attach reply = {};

	sdp_link_unlist(link);
	if (error == -ECONNREFUSED)
		sdp_peer_note(link->peer, link->ends.net, true);
	if (!link->ask_ops)
		return;

	if (link->kept) {
		/* Its like will have died with it. */
		if (error == -ETIMEDOUT)
			sdp_link_expire_all(link->peer);
		error = -EAGAIN;
	} else if (error == -ETIMEDOUT) {
		sdp_stat_inc(sdp_net(link->ends.net), SDP_STAT_TIMEOUTS);
		sdp_peer_note(link->peer, link->ends.net, false);
	} else if (error == -ECONNREFUSED) {
		/* Only the event's error vouches for a reply. */
		if (sdp_link_error(link) == error)
			reply.refusal = sdp_refusal_decode(link->reply,
							   link->reply_len);
	}
	sdp_pool_answer(link, reply.refusal ? &reply : NULL, error);
}

static void sdp_pool_send(struct sdp_link *link, const struct sdp_msg *msg)
{
	u8 wire[SDP_HEADER_MAX];

	trace_sdp_msg_tx(link->number, msg);
	sdp_stat_inc(sdp_net(link->ends.net), SDP_STAT_MESSAGES_TX);
	sdp_link_send_short(link, wire, sdp_msg_encode(msg, wire), false, NULL);
}

/* Is the link to carry no other connection? */
static bool sdp_pool_is_spent(const struct sdp_link *link)
{
	return READ_ONCE(link->expired) ||
	       (link->path.transport == SDP_TRANSPORT_IWARP &&
		!READ_ONCE(sdp_net(link->ends.net)->iwarp));
}

/* Return: 0, SDP_LENT or an error. */
static int sdp_pool_dispatch(struct sdp_link *link, const struct sdp_msg *msg)
{
	struct sdp_attach reply = {};

	if (msg->mid == SDP_MID_ATTACH_REPLY) {
		sdp_peer_note(link->peer, link->ends.net, true);
		if (sdp_pool_answer(link, &msg->attach, 0))
			return SDP_LENT;
		/* Nothing else tells the peer that we no longer want it. */
		return msg->attach.refusal ? 0 : -ECONNABORTED;
	}
	if (msg->mid != SDP_MID_ATTACH)
		return 0;

	sdp_link_unlist(link);
	link->served = sdp_name_reverse(&msg->attach.name);
	if (sdp_pool_is_spent(link))
		reply.refusal = SDP_REFUSAL_LATER;
	else
		sdp_sockets->attach(link, &msg->attach, &reply);
	if (!reply.refusal)
		return SDP_LENT;
	sdp_lease_refuse(&link->lease, &reply);
	return 0;
}

/* Return: 0, SDP_LENT or an error. */
static int sdp_pool_receive(struct sdp_link *link)
{
	struct sdp_net *sn = sdp_net(link->ends.net);
	enum sdp_fault fault;
	struct sdp_buf *buf;
	struct sdp_msg msg;
	int ret = 0;

	while (!ret && (buf = sdp_link_receive(link))) {
		fault = sdp_msg_decode(&msg, sdp_buf_data(buf), buf->end);
		sdp_link_put_buf(link, buf);
		trace_sdp_msg_rx(link->number, &msg);
		sdp_stat_inc(sn, SDP_STAT_MESSAGES_RX);
		fault = fault ?: sdp_lease_receive(&link->lease, &msg);
		if (fault) {
			sdp_note_fault(sn, link->number, fault);
			return -EPROTO;
		}
		ret = sdp_pool_dispatch(link, &msg);
	}
	return ret;
}

static void sdp_pool_transmit(struct sdp_link *link)
{
	struct sdp_attach attach;
	struct sdp_msg msg;

	if (link->ask_ops && sdp_link_room(link) &&
	    sdp_lease_may_attach(&link->lease)) {
		if (link->ask_ops->prepare(link->ask_ctx, &attach)) {
			link->served = attach.name;
			sdp_lease_attach(&link->lease, &attach, &msg);
			sdp_pool_send(link, &msg);
		} else {
			sdp_pool_answer(link, NULL, 0);
		}
	}
	if (sdp_link_room(link) && sdp_lease_next(&link->lease, &msg))
		sdp_pool_send(link, &msg);
}

/* Return: when a link that somebody waits for has been silent for too long. */
static unsigned long sdp_pool_ask_deadline(const struct sdp_link *link)
{
	const struct sdp_net *sn = sdp_net(link->ends.net);
	long limit = msecs_to_jiffies(READ_ONCE(sn->connect_timeout_ms));
	long quick = msecs_to_jiffies(READ_ONCE(sn->fallback_timeout_ms));
	long answered = READ_ONCE(link->peer->answered_at) - link->since;

	/* A host that answers others is busy, not silent. */
	answered = max(answered, 0L);
	if (link->kept)
		limit = min(limit, answered + SDP_KEPT_TIMEOUT);
	else if (!link->strict)
		limit = min(max(limit, quick), answered + quick);
	return link->since + limit + 1;
}

/* Return: when a link that nobody waits for is to be given up. */
static unsigned long sdp_pool_free_deadline(const struct sdp_link *link)
{
	int keep_ms = READ_ONCE(sdp_net(link->ends.net)->keep_ms);

	if (sdp_pool_is_spent(link) || (link->kept && sdp_memory_pressure()))
		return link->since;
	if (link->late && link->state == SDP_LINK_REQUESTED)
		return link->since + SDP_LATE_TIMEOUT;
	if (!link->lease.heard)
		return link->since + SDP_GREET_TIMEOUT;
	return link->since + msecs_to_jiffies(keep_ms) +
	       (link->lease.owner ? 0 : SDP_KEEP_MARGIN);
}

/*
 * The peer may still be waiting for our last message, which a disconnect could
 * overtake. A Write of no bytes completes after it, and costs no credit.
 * Return: true once the link can go.
 */
static bool sdp_pool_drain(struct sdp_link *link)
{
	if (!link->drained_at) {
		link->drained_at = jiffies | 1;
		WRITE_ONCE(link->expired, true);
		sdp_link_unlist(link);
		if (link->sq_head != link->sq_tail && sdp_link_room(link))
			sdp_qp_queue_empty_write(link, true);
	}
	sdp_link_schedule_at(link, link->drained_at + SDP_DRAIN_TIMEOUT);
	return !sdp_link_busy(link) ||
	       time_is_before_eq_jiffies(link->drained_at + SDP_DRAIN_TIMEOUT);
}

/*
 * A lenient end gives up before a lost Dial is repeated. So the Dial that marks
 * a peer as silent goes on, and an answer clears the mark.
 * Return: true if the link is to stay.
 */
static bool sdp_pool_dial_on(struct sdp_link *link)
{
	if (link->strict || link->state != SDP_LINK_REQUESTED ||
	    link->path.transport == SDP_TRANSPORT_IWARP ||
	    !READ_ONCE(sdp_net(link->ends.net)->fallback_cache_ms) ||
	    sdp_peer_is_silent(link->peer, link->ends.net))
		return false;
	link->late = true;
	sdp_pool_failed(link, -ETIMEDOUT);
	sdp_link_schedule_at(link, sdp_pool_free_deadline(link));
	return true;
}

/* Return: 0, or the error that ends a link whose time is up. */
static int sdp_pool_watch(struct sdp_link *link)
{
	unsigned long deadline;

	/* rdma_cm has time-outs of its own for finding the peer. */
	if (link->state < SDP_LINK_REQUESTED)
		return 0;
	deadline = link->ask_ops ? sdp_pool_ask_deadline(link) :
				   sdp_pool_free_deadline(link);
	if (time_is_after_jiffies(deadline)) {
		sdp_link_schedule_at(link, deadline);
		if (!link->ask_ops && link->lease.heard) {
			link->kept |= link->lease.owner;
			sdp_link_list(link);
		}
		return 0;
	}
	if (link->ask_ops)
		return sdp_pool_dial_on(link) ? 0 : -ETIMEDOUT;
	if (!link->lease.heard)
		return -ETIMEDOUT;
	return sdp_pool_drain(link) ? -ECONNABORTED : 0;
}

/* The peer probably has our driver, so send more until it answers. */
static void sdp_pool_prod(struct sdp_link *link)
{
	unsigned long waited = jiffies - link->since;

	if (!(link->path.quirks & SDP_QUIRK_ACCEPT_RACE) ||
	    !link->lease.active || link->lease.heard)
		return;
	if (waited >= SDP_ZERO_WRITE_DELAY && sdp_link_room(link) &&
	    !delayed_work_pending(&link->timer))
		sdp_qp_queue_empty_write(link, false);
	sdp_link_schedule_at(link, jiffies + clamp_t(unsigned long, waited,
						     SDP_ZERO_WRITE_DELAY, HZ));
}

/* Run a link that is not lent. Return: 0, SDP_LENT or an error. */
static int sdp_pool_run(struct sdp_link *link)
{
	bool heard = link->lease.heard;
	int ret;

	if (link->state != SDP_LINK_CONNECTED)
		return sdp_pool_watch(link);

	if (sdp_link_take_interrupt(link) && !sdp_link_poll(link, SDP_BATCH))
		sdp_link_schedule(link);
	if (!heard && !list_empty(&link->inbox))
		sdp_link_heard(link);
	ret = sdp_pool_receive(link);
	if (ret)
		return ret;
	if (!heard && link->lease.heard && !link->ask_ops)
		link->since = jiffies;
	if (!sdp_link_refill(link, SDP_RING_MIN))
		return -ENOBUFS;
	sdp_link_free_spares(link);
	sdp_pool_transmit(link);
	sdp_pool_prod(link);
	ret = sdp_pool_watch(link);
	sdp_link_post_sends(link);
	return ret;
}

/* Only the peer's service can accept a Dial, and only one with its token. */
static void sdp_pool_connected(struct sdp_link *link)
{
	sdp_stat_inc(sdp_net(link->ends.net), SDP_STAT_LINKS_MADE);
	sdp_peer_note(link->peer, link->ends.net, true);
	if (!link->lease.active)
		return;
	spin_lock(&sdp_pool_lock);
	link->peer->peer_token = link->dial.peer_token;
	spin_unlock(&sdp_pool_lock);
}

struct sdp_watchdog {
	struct delayed_work work;
	struct sdp_link *link;
};

/* The link's own work has its lock, and is blocked until after this. */
static void sdp_pool_overdue(struct work_struct *work)
{
	sdp_pool_failed(container_of(to_delayed_work(work), struct sdp_watchdog,
				     work)->link, -ETIMEDOUT);
}

/* A connect that blocks cannot be cut short, but who waits for it can go. */
static int sdp_pool_advance(struct sdp_link *link)
{
	struct sdp_watchdog dog = { .link = link };
	int err;

	if (!link->may_block || !link->ask_ops ||
	    link->state != SDP_LINK_RESOLVING)
		return sdp_cm_advance(link);

	link->since = jiffies;
	INIT_DELAYED_WORK_ONSTACK(&dog.work, sdp_pool_overdue);
	queue_delayed_work(system_dfl_wq, &dog.work,
			   sdp_pool_ask_deadline(link) - link->since);
	err = sdp_cm_advance(link);
	cancel_delayed_work_sync(&dog.work);
	destroy_delayed_work_on_stack(&dog.work);
	return err;
}

/* The user has given the link up, and may have a call waiting for its pages. */
static void sdp_pool_retire(struct sdp_link *link)
{
	unsigned long due;
	int err;

	sdp_cm_disconnect(link);
	err = sdp_qp_flush(link);
	due = link->stopped_at + SDP_FLUSH_TIMEOUT;
	if (err == -EINPROGRESS && time_is_after_jiffies(due)) {
		sdp_link_schedule_at(link, due);
		return;
	}
	if (!err)
		sdp_cm_take_back(link);
	sdp_cm_destroy(link);
}

/* A disconnect can overtake an AttachReply. Return: @err, or SDP_LENT. */
static int sdp_pool_last_words(struct sdp_link *link, int err)
{
	if (link->state != SDP_LINK_CONNECTED || !link->ask_ops)
		return err;
	sdp_link_poll(link, SDP_BATCH);
	if (sdp_pool_receive(link) != SDP_LENT)
		return err;
	sdp_link_schedule(link);
	return SDP_LENT;
}

/* Act on whatever has happened to the link. */
static void sdp_pool_step(struct sdp_link *link)
{
	bool connected = link->state >= SDP_LINK_CONNECTED;
	int err = sdp_link_error(link);

	lockdep_assert_held(&link->cm_lock);
	if (link->state == SDP_LINK_DESTROYED)
		return;

	/* Pairs with sdp_link_destroy(). */
	if (smp_load_acquire(&link->doomed)) {
		sdp_pool_retire(link);
		return;
	}
	if (sdp_link_is_lent(link)) {
		if (err && !link->down) {
			/* Pairs with sdp_link_is_down(). */
			smp_store_release(&link->down, true);
			sdp_link_interrupt(link);
		}
		return;
	}

	err = err ? sdp_pool_last_words(link, err) : sdp_pool_advance(link);
	if (!connected && link->state == SDP_LINK_CONNECTED)
		sdp_pool_connected(link);
	err = err ?: sdp_pool_run(link);
	if (err < 0) {
		sdp_pool_failed(link, err);
		sdp_cm_destroy(link);
	}
}

static void sdp_pool_work(struct work_struct *work)
{
	struct sdp_link *link = container_of(work, struct sdp_link, cm_work);
	struct mem_cgroup *old = set_active_memcg(link->memcg);

	mutex_lock(&link->cm_lock);
	sdp_pool_step(link);
	mutex_unlock(&link->cm_lock);
	set_active_memcg(old);
	sdp_link_put(link);
}

/* Return: true if a free link is now asking for @ctx. */
static bool sdp_pool_reuse(struct sdp_peer *peer, const struct sdp_wish *wish,
			   const struct sdp_ask_ops *ops, void *ctx)
{
	struct sdp_link *link;
	bool usable = false;

	while (!usable && (link = sdp_link_find_free(peer, wish->tos,
						     sdp_wish_mtu(wish)))) {
		mutex_lock(&link->cm_lock);
		/* Its work may have listed it again, for another to find. */
		usable = link->state == SDP_LINK_CONNECTED && !link->ask_ops &&
			 !READ_ONCE(link->expired) && !sdp_link_is_lent(link);
		if (usable) {
			sdp_link_unlist(link);
			link->ask_ops = ops;
			link->ask_ctx = ctx;
			link->since = jiffies;
			sdp_pool_step(link);
		}
		mutex_unlock(&link->cm_lock);
		sdp_link_put(link);
	}
	return usable;
}

/* Return: a link that dials once it is scheduled; or as sdp_link_create(). */
static struct sdp_link *sdp_pool_dial(struct sdp_peer *peer,
				      const struct sdp_wish *wish,
				      unsigned int most)
{
	struct sdp_link *link;

	link = sdp_link_create(wish, peer, most, sdp_pool_work);
	if (IS_ERR(link))
		return link;
	link->mtu = link->wished_mtu;
	link->strict = wish->strict;
	link->dial.name = wish->name;
	link->dial.tos = wish->tos;
	spin_lock(&sdp_pool_lock);
	link->dial.token = peer->token;
	link->dial.peer_token = peer->peer_token;
	spin_unlock(&sdp_pool_lock);
	return link;
}

/**
 * sdp_pool_ask() - have a link attached to a connection
 * @wish: what the connection needs
 * @ops: how it hears of the outcome, perhaps before this returns
 * @ctx: their argument, which has to live until ->answered()
 *
 * A free link is used if there is one, and otherwise a new one is dialled.
 *
 * Context: Process context, without a lock that the callbacks take.
 * Return: 0 if ->answered() will be called; -EHOSTDOWN or -ETIMEDOUT if the
 * peer was silent a short while ago; -EAGAIN if there will be room shortly; or
 * -ENOBUFS.
 */
int sdp_pool_ask(const struct sdp_wish *wish, const struct sdp_ask_ops *ops,
		 void *ctx)
{
	struct sdp_peer *peer = sdp_peer_get(&wish->ends);
	struct sdp_link *link;

	if (!peer)
		return -ENOBUFS;
	if (sdp_pool_reuse(peer, wish, ops, ctx))
		link = NULL;
	else if (!wish->strict && sdp_peer_is_silent(peer, wish->ends.net))
		link = ERR_PTR(-EHOSTDOWN);
	else
		link = sdp_pool_dial(peer, wish, SDP_DIALS_MAX);
	/* It would wait only for others to find the peer silent once more. */
	if (link == ERR_PTR(-EAGAIN) &&
	    sdp_peer_is_silent(peer, wish->ends.net))
		link = ERR_PTR(-ETIMEDOUT);
	if (IS_ERR_OR_NULL(link)) {
		sdp_peer_put(peer);
		return PTR_ERR_OR_ZERO(link);
	}

	link->ask_ops = ops;
	link->ask_ctx = ctx;
	sdp_link_schedule(link);
	return 0;
}

/* Accept a Dial that has our token, and answer any other by one of our own. */
static enum sdp_refusal sdp_pool_take(struct sdp_request *req,
				      const struct sdp_dial *dial,
				      const struct sdp_wish *wish)
{
	struct sdp_peer *peer = sdp_peer_get(&wish->ends);
	struct sdp_link *link = ERR_PTR(-EAGAIN);
	bool genuine;

	if (!peer)
		return SDP_REFUSAL_RESOURCES;
	genuine = sdp_peer_verify(peer, dial);
	/* Answering one dial back with another would never end. */
	if (genuine)
		link = sdp_link_create(wish, peer, SDP_ACCEPTS_MAX,
				       sdp_pool_work);
	else if (!dial->back && wish->may_dial_back)
		link = sdp_pool_dial(peer, wish, SDP_DIAL_BACKS_MAX);
	if (IS_ERR(link)) {
		sdp_peer_put(peer);
		return PTR_ERR(link) == -EAGAIN ? SDP_REFUSAL_LATER :
						  SDP_REFUSAL_RESOURCES;
	}

	if (genuine) {
		link->dial = *dial;
		sdp_cm_accept(link, req);
		return SDP_REFUSAL_NONE;
	}
	sdp_stat_inc(sdp_net(wish->ends.net), SDP_STAT_DIAL_BACKS);
	link->dial.back = true;
	link->dial.peer_token = dial->token;
	sdp_link_schedule(link);
	return SDP_REFUSAL_LATER;
}

/* A request has come to the service. Return: why it is refused, if it is. */
enum sdp_refusal sdp_pool_request(struct sdp_request *req)
{
	struct sdp_wish wish = { .ends = req->ends };
	enum sdp_refusal why;
	struct sdp_dial dial;

	if (sdp_dial_decode(&dial, req->data, req->len)) {
		sdp_note_fault(sdp_net(req->ends.net), 0, SDP_FAULT_DIAL);
		return SDP_REFUSAL_PROTOCOL;
	}
	/* So a host that the firewall keeps out costs us nothing more. */
	wish.name = sdp_name_reverse(&dial.name);
	wish.tos = dial.tos;
	why = sdp_sockets->admit(&wish, dial.back);
	if (why)
		return why;
	why = sdp_pool_take(req, &dial, &wish);
	mem_cgroup_put(wish.memcg);
	return why;
}

void __init sdp_pool_init(const struct sdp_service_ops *ops)
{
	sdp_sockets = ops;
}
