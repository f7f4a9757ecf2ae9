// SPDX-License-Identifier: GPL-2.0
/*
 * The children that a strict listener has accepted early. Only those that have
 * a link can be accepted by the program, so that plain TCP clients cannot block
 * its queue. Whoever takes a child off these lists has to accept or close it.
 */

#include "sock.h"

static DEFINE_SPINLOCK(sdp_backlog_lock);
static LIST_HEAD(sdp_half_open);

static void sdp_backlog_uncharge(struct sdp_sock *child)
{
	if (list_empty(&child->backlog.half_open))
		return;
	list_del_init(&child->backlog.half_open);
	sdp_quota_return(SDP_QUOTA_HALF_OPEN, 1);
}

/* Have the work of a child that waits reset it. */
static void sdp_backlog_evict(struct sdp_sock *child)
{
	sdp_backlog_uncharge(child);
	sdp_stat_inc(sdp_sock_net(child), SDP_STAT_LIMIT_REFUSALS);
	spin_lock_bh(&child->state_lock);
	if (child->awaits_link)
		child->ask.error = -ENOBUFS;
	spin_unlock_bh(&child->state_lock);
	sdp_sock_schedule(child, 0);
}

/* The oldest gives way, since a client that can have a link gets it quickly. */
static void sdp_backlog_charge(struct sdp_sock *child)
{
	while (!sdp_quota_take(SDP_QUOTA_HALF_OPEN, 1)) {
		if (list_empty(&sdp_half_open)) {
			sdp_backlog_evict(child);
			return;
		}
		sdp_backlog_evict(list_first_entry(&sdp_half_open,
						   struct sdp_sock,
						   backlog.half_open));
	}
	list_add_tail(&child->backlog.half_open, &sdp_half_open);
}

static void __sdp_backlog_ready(struct sdp_sock *child)
{
	struct sdp_sock *listener = child->backlog.listener;
	struct sdp_backlog *backlog = &listener->backlog;

	sdp_backlog_uncharge(child);
	child->backlog.is_ready = true;
	list_move_tail(&child->backlog.node, &backlog->ready);
	WRITE_ONCE(backlog->acceptable, backlog->acceptable + 1);
	sdp_tcp_wake_listener(listener->sk);
}

void sdp_backlog_add(struct sdp_sock *listener, struct sdp_sock *child)
{
	spin_lock(&sdp_backlog_lock);
	child->backlog.listener = listener;
	list_add_tail(&child->backlog.node, &listener->backlog.waiting);
	if (sdp_sock_awaits_link(child))
		sdp_backlog_charge(child);
	else
		__sdp_backlog_ready(child);
	spin_unlock(&sdp_backlog_lock);
}

static bool sdp_backlog_waits(const struct sdp_sock *child)
{
	return child->backlog.listener && !child->backlog.is_ready;
}

/* @child no longer awaits a link. It may still be in TCP's accept queue. */
void sdp_backlog_ready(struct sdp_sock *child)
{
	spin_lock(&sdp_backlog_lock);
	if (sdp_backlog_waits(child))
		__sdp_backlog_ready(child);
	spin_unlock(&sdp_backlog_lock);
}

static void sdp_backlog_remove(struct sdp_sock *child)
{
	struct sdp_backlog *backlog = &child->backlog.listener->backlog;

	sdp_backlog_uncharge(child);
	WRITE_ONCE(backlog->acceptable,
		   backlog->acceptable - child->backlog.is_ready);
	list_del(&child->backlog.node);
	child->backlog.listener = NULL;
}

/* Return: true if @child was waiting for its link, and is now the caller's. */
bool sdp_backlog_cancel(struct sdp_sock *child)
{
	bool waited;

	spin_lock(&sdp_backlog_lock);
	waited = sdp_backlog_waits(child);
	if (waited)
		sdp_backlog_remove(child);
	spin_unlock(&sdp_backlog_lock);
	return waited;
}

/* Return: the oldest child that can be accepted, or NULL. */
struct sdp_sock *sdp_backlog_pop(struct sdp_sock *listener)
{
	struct sdp_sock *child;

	spin_lock(&sdp_backlog_lock);
	child = list_first_entry_or_null(&listener->backlog.ready,
					 struct sdp_sock, backlog.node);
	if (child)
		sdp_backlog_remove(child);
	spin_unlock(&sdp_backlog_lock);
	return child;
}

static void sdp_backlog_take(struct list_head *from, struct list_head *to)
{
	struct sdp_sock *child, *next;

	list_for_each_entry_safe(child, next, from, backlog.node) {
		sdp_backlog_remove(child);
		list_add_tail(&child->backlog.node, to);
	}
}

/* Move the children of a socket that no longer listens to @to. */
void sdp_backlog_take_all(struct sdp_sock *listener, struct list_head *to)
{
	lockdep_assert_held(&listener->lock);
	if (!listener->backlog.used)
		return;
	listener->backlog.used = false;
	spin_lock(&sdp_backlog_lock);
	sdp_backlog_take(&listener->backlog.waiting, to);
	sdp_backlog_take(&listener->backlog.ready, to);
	spin_unlock(&sdp_backlog_lock);
}
