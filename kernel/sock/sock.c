// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's own state: its lifetime, why it is on TCP, and when it wants a
 * link. This is the bottom of the layer, and acts only by scheduling the work.
 *
 * It has one reference until it is closed, the work has another while it is
 * pending, and so has the pool while it is being asked.
 */

#include "sock.h"
#include "trace.h"

/* A program that leaves TCP's bytes unread for this long is not reading. */
#define SDP_STALL_TIME		(HZ / 10)

/*
 * The work takes the anchor's lock, which a program can hold over a page fault.
 * Completions and timers must not queue behind that.
 */
static struct workqueue_struct *sdp_sock_wq;
static work_func_t sdp_sock_work_fn;

static void sdp_sock_inherit(struct sdp_sock *ssk,
			     const struct sdp_sock *parent)
{
	ssk->tcp = READ_ONCE(parent->tcp);
	ssk->memcg = sdp_memcg_get(parent->sk);
	ssk->policy = READ_ONCE(parent->policy);
	ssk->unseen = READ_ONCE(parent->unseen);
	ssk->plain = ssk->policy == SDP_POLICY_TCP || ssk->unseen;
	ssk->awaits_link = ssk->policy == SDP_POLICY_SDP;
	ssk->node = parent->node;
	ssk->zcopy_threshold = READ_ONCE(parent->zcopy_threshold);
	ssk->zcopy_mode = READ_ONCE(parent->zcopy_mode);
}

/* Return: the state for @sk, with the options of @parent if any; or NULL. */
struct sdp_sock *sdp_sock_alloc(struct sock *sk, const struct sdp_sock *parent,
				gfp_t gfp)
{
	struct sdp_sock *ssk = kzalloc(sizeof(*ssk), gfp);

	if (!ssk)
		return NULL;
	kref_init(&ssk->ref);
	sock_hold(sk);
	ssk->sk = sk;
	ssk->node = numa_node_id();
	ssk->zcopy_threshold = -1;
	ssk->ask.not_before = jiffies;
	ssk->ask.dialled_at = jiffies - HZ;
	ssk->meter.since = jiffies;
	ssk->meter.read_at = jiffies - SDP_STALL_TIME;
	ssk->defer_again = jiffies;
	INIT_DELAYED_WORK(&ssk->work, sdp_sock_work_fn);
	INIT_LIST_HEAD(&ssk->backlog.waiting);
	INIT_LIST_HEAD(&ssk->backlog.ready);
	INIT_LIST_HEAD(&ssk->backlog.half_open);
	mutex_init(&ssk->lock);
	mutex_init(&ssk->anchor_lock);
	spin_lock_init(&ssk->state_lock);
	if (parent)
		sdp_sock_inherit(ssk, parent);
	/* It can do without a row. */
	if (xa_alloc_bh(&sdp_sock_net(ssk)->sockets, &ssk->row, ssk,
			xa_limit_31b, gfp & ~__GFP_ACCOUNT))
		ssk->row = 0;
	return ssk;
}

static void sdp_sock_release(struct kref *ref)
{
	struct sdp_sock *ssk = container_of(ref, struct sdp_sock, ref);

	DEBUG_NET_WARN_ON_ONCE(rcu_access_pointer(ssk->conn) || ssk->holder);
	if (ssk->row)
		xa_erase_bh(&sdp_sock_net(ssk)->sockets, ssk->row);
	mem_cgroup_put(ssk->memcg);
	sock_put(ssk->sk);
	kfree_rcu(ssk, rcu);
}

/* Any context but a hard interrupt. */
void sdp_sock_put(struct sdp_sock *ssk)
{
	kref_put(&ssk->ref, sdp_sock_release);
}

/* Return: a reference to the first socket from @row on, which is set to its. */
struct sdp_sock *sdp_sock_next(struct net *net, unsigned long *row)
{
	struct xarray *sockets = &sdp_net(net)->sockets;
	struct sdp_sock *ssk;

	rcu_read_lock();
	ssk = xa_find(sockets, row, ULONG_MAX, XA_PRESENT);
	while (ssk && !kref_get_unless_zero(&ssk->ref))
		ssk = xa_find_after(sockets, row, ULONG_MAX, XA_PRESENT);
	rcu_read_unlock();
	return ssk;
}

static void __sdp_sock_schedule(struct sdp_sock *ssk, unsigned long delay)
{
	bool pending;

	lockdep_assert_held(&ssk->state_lock);
	kref_get(&ssk->ref);
	if (delay)
		pending = !queue_delayed_work(sdp_sock_wq, &ssk->work, delay);
	else
		pending = mod_delayed_work(sdp_sock_wq, &ssk->work, 0);
	/* Not the last: it has not been closed. */
	if (pending)
		sdp_sock_put(ssk);
}

/*
 * Have the work run now; or after @delay, unless it is pending, in which case
 * it will find that deadline by itself. Any context but a hard interrupt.
 */
void sdp_sock_schedule(struct sdp_sock *ssk, unsigned long delay)
{
	spin_lock_bh(&ssk->state_lock);
	if (!ssk->dead)
		__sdp_sock_schedule(ssk, delay);
	spin_unlock_bh(&ssk->state_lock);
}

/* From now on it gets no connection, and no work but to drop one. */
void sdp_sock_kill(struct sdp_sock *ssk)
{
	spin_lock_bh(&ssk->state_lock);
	ssk->dead = true;
	if (!ssk->sock && rcu_access_pointer(ssk->conn))
		__sdp_sock_schedule(ssk, 0);
	else if (cancel_delayed_work(&ssk->work))
		sdp_sock_put(ssk);
	spin_unlock_bh(&ssk->state_lock);
}

/* Have the peer's Attach find nothing here any more. */
void sdp_sock_drop_conn(struct sdp_sock *ssk)
{
	struct sdp_conn *conn;

	lockdep_assert_held(&ssk->lock);
	spin_lock_bh(&ssk->state_lock);
	ssk->named = false;
	conn = rcu_replace_pointer(ssk->conn, NULL,
				   lockdep_is_held(&ssk->state_lock));
	spin_unlock_bh(&ssk->state_lock);
	if (conn) {
		sdp_conn_stop(conn);
		sdp_conn_put(conn);
	}
}

/*
 * A connect or listen begins. Take @action unless a policy was set for it.
 * Return: 0, or the call's error.
 */
int sdp_sock_settle_policy(struct sdp_sock *ssk, enum sdp_unseen action)
{
	lockdep_assert_held(&ssk->lock);
	sdp_sock_unpin_module(ssk);
	/* Adoption cannot wait for it, and the peer may dial at once. */
	sdp_service_wait(sock_net(ssk->sk));
	if (ssk->policy_is_fresh || ssk->policy != SDP_POLICY_BOTH)
		action = SDP_UNSEEN_BOTH;
	ssk->policy_is_fresh = false;

	WRITE_ONCE(ssk->unseen, action == SDP_UNSEEN_TCP);
	if (action == SDP_UNSEEN_SDP)
		WRITE_ONCE(ssk->policy, SDP_POLICY_SDP);
	else if (action != SDP_UNSEEN_BOTH)
		net_info_ratelimited("process %d went round libsdp's rules, as by io_uring: %s\n",
				     task_tgid_nr(current),
				     ssk->unseen ? "using TCP" : "refused");
	return action == SDP_UNSEEN_FAIL ? -EAFNOSUPPORT : 0;
}

/* Make a socket whose anchor is closed ready to connect or to listen. */
void sdp_sock_reset(struct sdp_sock *ssk, bool client)
{
	lockdep_assert_held(&ssk->anchor_lock);
	/* First, so that it cannot get another name. */
	spin_lock_bh(&ssk->state_lock);
	ssk->client = false;
	spin_unlock_bh(&ssk->state_lock);
	sdp_sock_drop_conn(ssk);
	atomic_cmpxchg(&ssk->writers, -1, 0);
	WRITE_ONCE(ssk->urgent, false);
	WRITE_ONCE(ssk->stamped, false);
	WRITE_ONCE(ssk->tcp_state, 0);
	atomic64_set(&ssk->tcp_tx_bytes, 0);
	atomic64_set(&ssk->tcp_rx_bytes, 0);

	lock_sock(ssk->sk);
	/* Once handed back, the proto may be a ULP's or a sockmap's. */
	if (client && ssk->policy != SDP_POLICY_TCP && !sdp_sock_listens(ssk))
		sdp_uring_hook(ssk->sk);
	else if (ssk->policy != SDP_POLICY_TCP || ssk->shared)
		sdp_uring_unhook(ssk->sk);

	spin_lock_bh(&ssk->state_lock);
	ssk->client = client;
	WRITE_ONCE(ssk->plain, ssk->policy == SDP_POLICY_TCP || ssk->unseen);
	ssk->had_link = false;
	WRITE_ONCE(ssk->shutdown, 0);
	WRITE_ONCE(ssk->fallback, SDP_FALLBACK_NONE);
	ssk->fallbacks = 0;
	ssk->ask = (struct sdp_ask) {
		.not_before = jiffies,
		.dialled_at = jiffies - HZ,
	};
	spin_unlock_bh(&ssk->state_lock);
	release_sock(ssk->sk);
}

/* Needs sdp_sock.state_lock. Idleness is counted only at the close. */
void sdp_sock_note_fallback(struct sdp_sock *ssk, enum sdp_fallback why)
{
	lockdep_assert_held(&ssk->state_lock);
	WRITE_ONCE(ssk->fallback, why);
	if (why == SDP_FALLBACK_IDLE || (ssk->fallbacks & BIT(why)))
		return;
	ssk->fallbacks |= BIT(why);
	trace_sdp_fallback(0, sdp_fallback_name(why), why);
	if (!sdp_sock_is_strict(ssk))
		sdp_stat_inc(sdp_sock_net(ssk), SDP_STAT_FALLBACK + why);
}

static void sdp_sock_want_link(struct sdp_sock *ssk)
{
	struct sdp_ask *ask = &ssk->ask;

	lockdep_assert_held(&ssk->state_lock);
	if (ask->wanted || ask->hopeless || ssk->plain || ssk->dead ||
	    !ssk->fallback || time_is_after_jiffies(ask->not_before))
		return;
	ask->wanted = true;
	if (ssk->named)
		__sdp_sock_schedule(ssk, 0);
}

static enum sdp_fallback sdp_sock_first_reason(const struct sdp_sock *ssk)
{
	struct sdp_ends ends;

	if (ssk->policy == SDP_POLICY_TCP)
		return SDP_FALLBACK_POLICY;
	if (READ_ONCE(ssk->unseen))
		return SDP_FALLBACK_UNSEEN;
	sdp_sock_ends(ssk->sk, &ends);
	if (sdp_addr_is_loopback(&ends.local) ||
	    sdp_addr_is_loopback(&ends.peer))
		return SDP_FALLBACK_LOOPBACK;
	return sdp_device_present() ? SDP_FALLBACK_IDLE :
				      SDP_FALLBACK_NO_DEVICE;
}

/* Is a connection to have a link, busy or not? */
static bool sdp_links_are_eager(const struct sdp_net *sn)
{
	return !READ_ONCE(sn->attach_bytes) || !READ_ONCE(sn->attach_calls) ||
	       sdp_switch_delay();
}

/* A socket that is not strict has been accepted, or has begun to connect. */
void sdp_sock_begin(struct sdp_sock *ssk)
{
	enum sdp_fallback why = sdp_sock_first_reason(ssk);
	const struct sdp_net *sn = sdp_sock_net(ssk);

	spin_lock_bh(&ssk->state_lock);
	/* Otherwise the peer is strict, and has been quicker. */
	if (!rcu_access_pointer(ssk->conn)) {
		sdp_sock_note_fallback(ssk, why);
		WRITE_ONCE(ssk->plain, why != SDP_FALLBACK_IDLE);
	}
	if (sdp_links_are_eager(sn))
		sdp_sock_want_link(ssk);
	spin_unlock_bh(&ssk->state_lock);
}

static bool sdp_meter_add(struct sdp_meter *meter, const struct sdp_net *sn,
			  int bytes)
{
	unsigned long idle = msecs_to_jiffies(READ_ONCE(sn->idle_ms));
	unsigned long sum = bytes, now = jiffies;
	unsigned int calls = 1;
	bool busy;

	if (now - READ_ONCE(meter->since) > idle) {
		WRITE_ONCE(meter->since, now);
	} else {
		sum += READ_ONCE(meter->bytes);
		calls += READ_ONCE(meter->calls);
	}
	busy = sum >= READ_ONCE(sn->attach_bytes) ||
	       calls >= READ_ONCE(sn->attach_calls);
	WRITE_ONCE(meter->bytes, busy ? 0 : sum);
	WRITE_ONCE(meter->calls, busy ? 0 : calls);
	return busy;
}

/* TCP has moved @bytes of the stream, unless that is an error. */
void sdp_sock_moved(struct sdp_sock *ssk, enum sdp_stat stat, int bytes)
{
	struct sdp_net *sn = sdp_sock_net(ssk);

	if (bytes <= 0)
		return;
	sdp_stat_add(sn, stat, bytes);
	atomic64_add(bytes, stat == SDP_STAT_TCP_TX ? &ssk->tcp_tx_bytes :
						      &ssk->tcp_rx_bytes);
	if (stat == SDP_STAT_TCP_RX)
		WRITE_ONCE(ssk->meter.read_at, jiffies);
	if (READ_ONCE(ssk->plain) || sdp_sock_is_strict(ssk) ||
	    !sdp_meter_add(&ssk->meter, sn, bytes))
		return;
	spin_lock_bh(&ssk->state_lock);
	sdp_sock_want_link(ssk);
	spin_unlock_bh(&ssk->state_lock);
}

/* Would a link only add its buffers to those that TCP's bytes wait in? */
bool sdp_sock_is_stalled(const struct sdp_sock *ssk)
{
	return sdp_tcp_inq(ssk->sk) &&
	       jiffies - READ_ONCE(ssk->meter.read_at) >= SDP_STALL_TIME &&
	       !sdp_links_are_eager(sdp_sock_net(ssk));
}

/* For tests: ask for a link, or give back the one that is attached. */
void sdp_sock_shake(struct sdp_sock *ssk)
{
	struct sdp_conn *conn;

	if (sdp_sock_is_strict(ssk))
		return;
	conn = sdp_sock_conn_get(ssk);
	if (conn) {
		sdp_conn_checked(conn, SDP_REFUSAL_IDLE);
		sdp_conn_put(conn);
	}
	spin_lock_bh(&ssk->state_lock);
	sdp_sock_want_link(ssk);
	spin_unlock_bh(&ssk->state_lock);
}

/* Sleep as a socket call does, until @done. Return: 0, or the call's error. */
int sdp_sock_wait(struct sdp_sock *ssk, long *timeo,
		  bool (*done)(const struct sdp_sock *ssk))
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	int err = 0;

	add_wait_queue(sk_sleep(ssk->sk), &wait);
	/* Pairs with the barrier in the sock's callbacks. */
	smp_mb();
	while (!err && !done(ssk))
		err = sdp_wait_woken(&wait, timeo);
	remove_wait_queue(sk_sleep(ssk->sk), &wait);
	return err;
}

int __init sdp_sock_init(work_func_t work)
{
	sdp_sock_work_fn = work;
	sdp_sock_wq = alloc_workqueue("sdp_sock", WQ_PERCPU, 0);
	return sdp_sock_wq ? 0 : -ENOMEM;
}

/* Every socket is dead, so no work can be scheduled any more. */
void sdp_sock_drain(void)
{
	drain_workqueue(sdp_sock_wq);
}

void sdp_sock_exit(void)
{
	destroy_workqueue(sdp_sock_wq);
}
