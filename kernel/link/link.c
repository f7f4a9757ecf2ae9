// SPDX-License-Identifier: GPL-2.0
/*
 * A link's lifetime, who has it, and getting its work item to run.
 *
 * The list of all links has one reference, until the link is destroyed. So a
 * user needs none. The work item has another while it is queued or running.
 */

#include "internal.h"

/* How many free links one shortage of memory takes. */
#define SDP_RECLAIM_BATCH	8

/* About how long one processor takes to fill a buffer, and to post it. */
#define SDP_BUF_USEC		5

/* Guards the lists of links, and the peers. Never taken in an interrupt. */
DEFINE_SPINLOCK(sdp_pool_lock);

static LIST_HEAD(sdp_links);
static LIST_HEAD(sdp_free_links);
static DECLARE_WAIT_QUEUE_HEAD(sdp_links_gone);

static struct workqueue_struct *sdp_cm_wq;

/* For what can wait for the network, so that it does not hold up the rest. */
static struct workqueue_struct *sdp_slow_wq;

static void sdp_link_release(struct kref *ref)
{
	struct sdp_link *link = container_of(ref, struct sdp_link, ref);

	DEBUG_NET_WARN_ON_ONCE(link->id);
	if (link->dev)
		sdp_device_put(link->dev);
	mem_cgroup_put(link->memcg);
	put_net(link->ends.net);
	kfree(link);
}

/* Any context. */
void sdp_link_put(struct sdp_link *link)
{
	kref_put(&link->ref, sdp_link_release);
}

/* Any context. */
void sdp_link_schedule(struct sdp_link *link)
{
	kref_get(&link->ref);
	if (!queue_work(READ_ONCE(link->may_block) ? sdp_slow_wq : sdp_cm_wq,
			&link->cm_work))
		sdp_link_put(link);
}

static void sdp_link_timer(struct work_struct *work)
{
	sdp_link_schedule(container_of(to_delayed_work(work), struct sdp_link,
				       timer));
}

/* Have the work run at @when or earlier. Needs the user's lock. */
void sdp_link_schedule_at(struct sdp_link *link, unsigned long when)
{
	unsigned long now = jiffies;

	if (!delayed_work_pending(&link->timer) ||
	    time_before(when, link->timer_due)) {
		link->timer_due = when;
		mod_delayed_work(sdp_cm_wq, &link->timer,
				 time_after(when, now) ? when - now : 0);
	}
}

/* The CQ needs polling, or the link is down. Any context. */
void sdp_link_interrupt(struct sdp_link *link)
{
	unsigned long flags;

	set_bit(0, &link->interrupted);
	spin_lock_irqsave(&link->user_lock, flags);
	if (link->ops && !READ_ONCE(link->doomed))
		link->ops->interrupt(link->ctx);
	else
		sdp_link_schedule(link);
	spin_unlock_irqrestore(&link->user_lock, flags);
}

static void sdp_link_set_user(struct sdp_link *link,
			      const struct sdp_link_ops *ops, void *ctx)
{
	spin_lock_irq(&link->user_lock);
	link->ops = ops;
	link->ctx = ctx;
	spin_unlock_irq(&link->user_lock);
}

/* Tell the user of a doomed link, if it still has one, that it is rid of it. */
void sdp_link_release_user(struct sdp_link *link)
{
	const struct sdp_link_ops *ops = link->ops;
	void *ctx = link->ctx;

	if (!ops)
		return;
	sdp_link_set_user(link, NULL, NULL);
	ops->released(ctx);
}

/* A false answer holds for as long as the caller has sdp_link.cm_lock. */
bool sdp_link_is_lent(struct sdp_link *link)
{
	bool lent;

	spin_lock_irq(&link->user_lock);
	lent = link->ops;
	spin_unlock_irq(&link->user_lock);
	return lent;
}

static void __sdp_link_list(struct sdp_link *link)
{
	lockdep_assert_held(&sdp_pool_lock);
	if (!list_empty(&link->free_node) || link->expired)
		return;
	list_add_tail(&link->free_node, &sdp_free_links);
	if (link->lease.owner)
		list_add(&link->peer_node, &link->peer->free);
}

/* Count the link among the free ones, unless it is there already. */
void sdp_link_list(struct sdp_link *link)
{
	spin_lock(&sdp_pool_lock);
	__sdp_link_list(link);
	spin_unlock(&sdp_pool_lock);
}

static void __sdp_link_unlist(struct sdp_link *link)
{
	lockdep_assert_held(&sdp_pool_lock);
	list_del_init(&link->free_node);
	list_del_init(&link->peer_node);
}

void sdp_link_unlist(struct sdp_link *link)
{
	spin_lock(&sdp_pool_lock);
	__sdp_link_unlist(link);
	spin_unlock(&sdp_pool_lock);
}

static void sdp_link_expire(struct sdp_link *link)
{
	__sdp_link_unlist(link);
	WRITE_ONCE(link->expired, true);
	sdp_link_schedule(link);
}

/* Return: a reference to a link that was free a moment ago, or NULL. */
struct sdp_link *sdp_link_find_free(struct sdp_peer *peer, u8 tos, u32 mtu)
{
	struct sdp_link *link, *found = NULL;

	spin_lock(&sdp_pool_lock);
	list_for_each_entry(link, &peer->free, peer_node) {
		/* One user's TCP_MAXSEG must not slow down the others. */
		if (link->dial.tos == tos && link->wished_mtu == mtu) {
			__sdp_link_unlist(link);
			kref_get(&link->ref);
			found = link;
			break;
		}
	}
	spin_unlock(&sdp_pool_lock);
	return found;
}

/* Give up the free links that this end owns towards @peer. */
void sdp_link_expire_all(struct sdp_peer *peer)
{
	struct sdp_link *link, *next;

	spin_lock(&sdp_pool_lock);
	list_for_each_entry_safe(link, next, &peer->free, peer_node)
		sdp_link_expire(link);
	spin_unlock(&sdp_pool_lock);
}

/* The links on a port of @dev are lost, or with port 0 all of its links. */
void sdp_link_fail_port(const struct sdp_device *dev, u32 port)
{
	struct sdp_link *link;

	spin_lock(&sdp_pool_lock);
	list_for_each_entry(link, &sdp_links, all_node)
		if (READ_ONCE(link->dev) == dev &&
		    (!port || link->path.port == port))
			sdp_link_fail(link, -ENETDOWN);
	spin_unlock(&sdp_pool_lock);
}

/* An address has gone, or has moved to another device, without its links. */
void sdp_link_fail_address(const struct net *net, const union sdp_addr *local)
{
	struct sdp_link *link;

	spin_lock(&sdp_pool_lock);
	list_for_each_entry(link, &sdp_links, all_node)
		if (net_eq(link->ends.net, net) &&
		    sdp_addr_same_ip(&link->ends.local, local))
			sdp_link_fail(link, -ENETDOWN);
	spin_unlock(&sdp_pool_lock);
}

/* Have the free links of @net look at the time again. */
void sdp_link_schedule_free(const struct net *net)
{
	struct sdp_link *link;

	spin_lock(&sdp_pool_lock);
	list_for_each_entry(link, &sdp_free_links, free_node)
		if (net_eq(link->ends.net, net))
			sdp_link_schedule(link);
	spin_unlock(&sdp_pool_lock);
}

/**
 * sdp_link_reclaim() - give up the links that have been free the longest
 *
 * Their memory comes back a little later.
 *
 * Context: Process context.
 * Return: true if there were any.
 */
bool sdp_link_reclaim(void)
{
	int n = 0;

	if (list_empty(&sdp_free_links))
		return false;
	spin_lock(&sdp_pool_lock);
	for (; n < SDP_RECLAIM_BATCH && !list_empty(&sdp_free_links); n++)
		sdp_link_expire(list_first_entry(&sdp_free_links,
						 struct sdp_link, free_node));
	spin_unlock(&sdp_pool_lock);
	return n;
}

/**
 * sdp_link_borrow() - become the user of a link
 * @link: the link that the pool is offering
 * @ops: the user's callbacks
 * @ctx: their argument, which has to live until the link is given up
 *
 * Messages may be waiting already, and so may an interrupt.
 *
 * Context: Inside sdp_service_ops.attach() or sdp_ask_ops.answered(), and under
 * the lock that from now on is the user's.
 */
void sdp_link_borrow(struct sdp_link *link, const struct sdp_link_ops *ops,
		     void *ctx)
{
	lockdep_assert_held(&link->cm_lock);
	link->kept = true;
	sdp_link_set_user(link, ops, ctx);
}

/**
 * sdp_link_return() - give a link back to the pool
 * @link: a link whose engine has finished, with no region mapped, and not busy
 *
 * No callback runs after this.
 *
 * Context: The user's lock.
 */
void sdp_link_return(struct sdp_link *link)
{
	int keep_ms = READ_ONCE(sdp_net(link->ends.net)->keep_ms);
	bool needs_work = !list_empty(&link->inbox) || sdp_memory_pressure();

	DEBUG_NET_WARN_ON_ONCE(!list_empty(&link->mrs_mapped));
	sdp_link_shrink_ring(link);
	needs_work |= !sdp_link_ring_full(link);
	sdp_link_unmap_bufs(link);
	sdp_lease_renew(&link->lease);
	link->since = jiffies;
	sdp_link_schedule_at(link, link->since + msecs_to_jiffies(keep_ms));

	/* Only this lock keeps it from being forgotten once it has no user. */
	spin_lock(&sdp_pool_lock);
	sdp_link_set_user(link, NULL, NULL);
	/* The next user's SO_RCVBUF would have no say about such a ring. */
	if (link->credit.posted > SDP_DEPTH_MIN)
		sdp_link_expire(link);
	__sdp_link_list(link);
	/* The work takes no notice of a link that is lent. */
	if (needs_work || sdp_link_interrupted(link) || sdp_link_error(link) ||
	    !delayed_work_pending(&link->timer))
		sdp_link_schedule(link);
	spin_unlock(&sdp_pool_lock);
}

/**
 * sdp_link_destroy() - give a link up for good
 * @link: the link
 *
 * That is what takes the user's memory back from the device, and ->released()
 * tells when. From here on the user must not touch the link.
 *
 * Context: The user's lock.
 */
void sdp_link_destroy(struct sdp_link *link)
{
	sdp_link_unmap_bufs(link);
	/* Keeps it from being forgotten before the work is queued. */
	spin_lock(&sdp_pool_lock);
	/* Hands the queues over to the work. Pairs with sdp_pool_step(). */
	smp_store_release(&link->doomed, true);
	sdp_link_schedule(link);
	spin_unlock(&sdp_pool_lock);
}

/**
 * sdp_note_fault() - count and trace a breach of the protocol
 * @sn: the namespace
 * @number: of the link, or 0
 * @fault: what the peer did
 *
 * Context: Any.
 */
void sdp_note_fault(struct sdp_net *sn, u32 number, enum sdp_fault fault)
{
	static const char *const names[] = {
		[SDP_FAULT_LENGTH]	= "length",
		[SDP_FAULT_MID]		= "mid",
		[SDP_FAULT_FLAGS]	= "flags",
		[SDP_FAULT_DIAL]	= "dial",
		[SDP_FAULT_SEQUENCE]	= "sequence",
		[SDP_FAULT_CREDIT]	= "credit",
		[SDP_FAULT_ADVERT]	= "advertisement",
		[SDP_FAULT_MODE]	= "mode",
		[SDP_FAULT_STATE]	= "state",
		[SDP_FAULT_FLOOD]	= "flood",
		[SDP_FAULT_RECORD]	= "record",
		[SDP_FAULT_OFFSET]	= "offset",
	};

	trace_sdp_fault(number, names[fault], fault);
	sdp_stat_inc(sn, SDP_STAT_PROTOCOL_ERRORS);
}

/* A new link has met a limit. Return: -EAGAIN if it will fit shortly. */
int sdp_link_make_room(struct net *net)
{
	if (sdp_link_reclaim())
		return -EAGAIN;
	sdp_stat_inc(sdp_net(net), SDP_STAT_LIMIT_REFUSALS);
	return -ENOBUFS;
}

static struct sdp_link *sdp_link_alloc(const struct sdp_wish *wish)
{
	struct mem_cgroup *old;
	struct sdp_link *link;

	if (!sdp_memory_charge_link())
		return ERR_PTR(sdp_link_make_room(wish->ends.net));
	old = set_active_memcg(wish->memcg);
	link = kzalloc(sizeof(*link), SDP_GFP);
	set_active_memcg(old);
	if (link)
		return link;
	sdp_memory_uncharge_link();
	return ERR_PTR(-ENOBUFS);
}

/* Queues cannot grow, so they get the size that the path could need. */
static u32 sdp_wish_depth(const struct sdp_wish *wish)
{
	u32 bufs = clamp_t(u32, wish->rtt_us / SDP_BUF_USEC, SDP_DEPTH_MIN,
			   SDP_DEPTH_MAX);

	return roundup_pow_of_two(bufs + 1) - 1;
}

/* The link has had its first message, or never will. */
void sdp_link_heard(struct sdp_link *link)
{
	spin_lock(&sdp_pool_lock);
	WRITE_ONCE(link->peer->unheard, link->peer->unheard - link->unheard);
	link->unheard = false;
	spin_unlock(&sdp_pool_lock);
}

/*
 * Make a link that has no id yet, and that takes over the caller's hold on
 * @peer. Nothing happens to it before it is scheduled, or has an id.
 *
 * A link cannot be reclaimed before its first message, so @peer may have only
 * @most such.
 *
 * Return: the link; -EAGAIN if there will be room shortly; or -ENOBUFS.
 */
struct sdp_link *sdp_link_create(const struct sdp_wish *wish,
				 struct sdp_peer *peer, unsigned int most,
				 work_func_t work)
{
	struct sdp_link *link;
	static atomic_t links;
	int i;

	if (READ_ONCE(peer->unheard) >= most)
		return ERR_PTR(-EAGAIN);
	link = sdp_link_alloc(wish);
	if (IS_ERR(link))
		return link;

	kref_init(&link->ref);
	link->number = atomic_inc_return(&links);
	link->memcg = sdp_memcg_hold(wish->memcg);
	link->ends = wish->ends;
	get_net(link->ends.net);
	link->peer = peer;
	link->wished_mtu = sdp_wish_mtu(wish);
	link->node = wish->node;
	link->depth = sdp_wish_depth(wish);
	link->ring_size = SDP_RING_MIN;
	link->made = jiffies;
	link->since = link->made;
	INIT_WORK(&link->cm_work, work);
	INIT_DELAYED_WORK(&link->timer, sdp_link_timer);
	mutex_init(&link->cm_lock);
	spin_lock_init(&link->user_lock);
	INIT_LIST_HEAD(&link->free_node);
	INIT_LIST_HEAD(&link->peer_node);
	INIT_LIST_HEAD(&link->ring);
	INIT_LIST_HEAD(&link->inbox);
	INIT_LIST_HEAD(&link->mapped);
	for (i = 0; i < ARRAY_SIZE(link->spare); i++)
		INIT_LIST_HEAD(&link->spare[i]);
	INIT_LIST_HEAD(&link->mrs_idle);
	INIT_LIST_HEAD(&link->mrs_mapped);
	sdp_table_add(link);

	spin_lock(&sdp_pool_lock);
	list_add_tail(&link->all_node, &sdp_links);
	link->unheard = true;
	WRITE_ONCE(peer->unheard, peer->unheard + 1);
	spin_unlock(&sdp_pool_lock);
	return link;
}

/* Leave the link to @destroy, which may block, and has to forget it. */
void sdp_link_bury(struct sdp_link *link, work_func_t destroy)
{
	INIT_DELAYED_WORK(&link->destroy_work, destroy);
	sdp_link_bury_later(link, 0);
}

/* Have that function called again. */
void sdp_link_bury_later(struct sdp_link *link, unsigned long delay)
{
	queue_delayed_work(sdp_slow_wq, &link->destroy_work, delay);
}

/* The link has been destroyed. This drops the list's reference. */
void sdp_link_forget(struct sdp_link *link)
{
	cancel_delayed_work_sync(&link->timer);
	sdp_table_remove(link);
	sdp_link_heard(link);
	sdp_memory_uncharge_link();

	spin_lock(&sdp_pool_lock);
	__sdp_link_unlist(link);
	list_del(&link->all_node);
	if (list_empty(&sdp_links))
		wake_up(&sdp_links_gone);
	spin_unlock(&sdp_pool_lock);
	sdp_peer_put(link->peer);
	sdp_link_put(link);
}

int __init sdp_link_init(void)
{
	sdp_cm_wq = alloc_workqueue("sdp_cm", WQ_UNBOUND, 0);
	if (!sdp_cm_wq)
		return -ENOMEM;
	sdp_slow_wq = alloc_workqueue("sdp_slow", WQ_UNBOUND, 0);
	if (!sdp_slow_wq) {
		destroy_workqueue(sdp_cm_wq);
		return -ENOMEM;
	}
	return 0;
}

/* No socket and no endpoint is left, so no link can be made any more. */
void sdp_link_exit(void)
{
	struct sdp_link *link;

	spin_lock(&sdp_pool_lock);
	list_for_each_entry(link, &sdp_links, all_node)
		sdp_link_fail(link, -ENETDOWN);
	spin_unlock(&sdp_pool_lock);
	wait_event_idle(sdp_links_gone, list_empty_careful(&sdp_links));

	destroy_workqueue(sdp_slow_wq);
	destroy_workqueue(sdp_cm_wq);
}
