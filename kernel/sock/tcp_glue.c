// SPDX-License-Identifier: GPL-2.0
/*
 * What reaches into TCP to put SDP over a TCP sock: its ULP slot, its
 * callbacks, the struct socket that has it, and finding it by name.
 */

#include <linux/bpf.h>
#include <linux/module.h>
#include <net/inet6_hashtables.h>

#include "sock.h"

/* So that the client's Attach is normally the only one. */
#define SDP_SERVER_DELAY	(HZ / 100)

/* Time for a client that has asked for a link to repeat its handshake's ACK. */
#define SDP_DEFER_PAUSE		HZ

/* TCP's own callbacks, which are the same for every sock but not exported. */
static struct {
	void (*data_ready)(struct sock *sk);
	void (*write_space)(struct sock *sk);
	void (*state_change)(struct sock *sk);
	void (*error_report)(struct sock *sk);
} sdp_tcp __ro_after_init;

static struct tcp_ulp_ops sdp_ulp;

/* Return: NULL if the slot is empty, or another ULP's. */
static struct sdp_sock *sdp_sk_rcu(const struct sock *sk)
{
	struct sdp_sock *ssk = rcu_dereference(inet_csk(sk)->icsk_ulp_data);

	/* Another ULP sets its data only after ours has left the slot. */
	smp_rmb();
	return READ_ONCE(inet_csk(sk)->icsk_ulp_ops) == &sdp_ulp ? ssk : NULL;
}

/* Return: a reference to the state of a hooked @sk, or NULL. Any context. */
struct sdp_sock *sdp_tcp_get(const struct sock *sk)
{
	struct sdp_sock *ssk;

	rcu_read_lock();
	ssk = sdp_sk_rcu(sk);
	if (ssk && !kref_get_unless_zero(&ssk->ref))
		ssk = NULL;
	rcu_read_unlock();
	return ssk;
}

/* Return: false if the program is not to hear of it. */
static bool sdp_tcp_has_data(struct sdp_sock *ssk)
{
	const struct sdp_conn *conn = rcu_dereference(ssk->conn);

	if (conn) {
		/* Either we see the fence, or who raises it sees the bytes. */
		smp_mb();
		/* TCP announces an urgent byte before it queues the segment. */
		if (READ_ONCE(conn->view.watch) &&
		    (sdp_tcp_unread(ssk->sk) ||
		     READ_ONCE(tcp_sk(ssk->sk)->urg_data)))
			sdp_sock_schedule(ssk, 0);
	} else if (sdp_sock_listens(ssk) && sdp_sock_is_strict(ssk)) {
		sdp_sock_schedule(ssk, 0);
		return false;
	}
	return true;
}

static void sdp_tcp_data_ready(struct sock *sk)
{
	struct sdp_sock *ssk;

	rcu_read_lock();
	ssk = sdp_sk_rcu(sk);
	if (!ssk || sdp_tcp_has_data(ssk))
		sdp_tcp.data_ready(sk);
	rcu_read_unlock();
}

/*
 * A strict connect ends later than TCP's. io_uring takes any wake-up for its
 * end, and would fail with EALREADY. Only a lingering close() needs them.
 */
static bool sdp_tcp_may_wake(const struct sdp_sock *ssk)
{
	return !ssk || !sdp_sock_awaits_link(ssk) || READ_ONCE(ssk->shutdown);
}

static void sdp_tcp_error_report(struct sock *sk)
{
	rcu_read_lock();
	if (sdp_tcp_may_wake(sdp_sk_rcu(sk)))
		sdp_tcp.error_report(sk);
	rcu_read_unlock();
}

static void sdp_tcp_write_space(struct sock *sk)
{
	const struct sdp_conn *conn;
	struct sdp_sock *ssk;

	rcu_read_lock();
	ssk = sdp_sk_rcu(sk);
	conn = ssk ? rcu_dereference(ssk->conn) : NULL;
	/* SO_SNDBUF and TCP_NOTSENT_LOWAT also announce a change this way. */
	if (conn && sdp_conn_has_tx(conn))
		sdp_sock_schedule(ssk, 0);
	if (sdp_tcp_may_wake(ssk))
		sdp_tcp.write_space(sk);
	rcu_read_unlock();
}

/* Has IPV6_ADDRFORM left the socket to SDP, and can it no longer take it? */
static bool sdp_tcp_stays_ours(const struct sdp_sock *ssk)
{
	const struct sock *sk = ssk->sk;

	return sk->sk_prot != sk->sk_prot_creator &&
	       sk->sk_family == ssk->tcp->family;
}

static void sdp_tcp_entered(struct sdp_sock *ssk, u8 state)
{
	const struct tcp_sock *tp = tcp_sk(ssk->sk);
	bool opened = state == TCP_ESTABLISHED, matters;

	spin_lock_bh(&ssk->state_lock);
	if (opened && ssk->client && !ssk->named && sdp_tcp_stays_ours(ssk)) {
		/* The SYN counts as an acknowledged byte. */
		ssk->seq = tp->snd_una - tp->bytes_acked + 1;
		ssk->peer_seq = tp->rcv_nxt - tp->bytes_received;
		ssk->named = true;
	}
	matters = rcu_access_pointer(ssk->conn) || ssk->ask.wanted ||
		  sdp_sock_is_strict(ssk);
	spin_unlock_bh(&ssk->state_lock);
	if (matters)
		sdp_sock_schedule(ssk, opened && !ssk->client ?
				       SDP_SERVER_DELAY : 0);
}

static void sdp_tcp_state_change(struct sock *sk)
{
	u8 state = READ_ONCE(sk->sk_state);
	struct sdp_sock *ssk;

	rcu_read_lock();
	ssk = sdp_sk_rcu(sk);
	/* It is also called only to wake everybody. */
	if (ssk && READ_ONCE(ssk->tcp_state) != state) {
		WRITE_ONCE(ssk->tcp_state, state);
		sdp_tcp_entered(ssk, state);
	}
	if (sdp_tcp_may_wake(ssk))
		sdp_tcp.state_change(sk);
	rcu_read_unlock();
}

/* A strict listener has a child that can be accepted. */
void sdp_tcp_wake_listener(struct sock *sk)
{
	sdp_tcp.data_ready(sk);
}

static void sdp_tcp_set_callbacks(struct sock *sk)
{
	WRITE_ONCE(sk->sk_data_ready, sdp_tcp_data_ready);
	WRITE_ONCE(sk->sk_write_space, sdp_tcp_write_space);
	WRITE_ONCE(sk->sk_state_change, sdp_tcp_state_change);
	WRITE_ONCE(sk->sk_error_report, sdp_tcp_error_report);
}

static void __sdp_tcp_unhook(struct sock *sk)
{
	WRITE_ONCE(sk->sk_data_ready, sdp_tcp.data_ready);
	WRITE_ONCE(sk->sk_write_space, sdp_tcp.write_space);
	WRITE_ONCE(sk->sk_state_change, sdp_tcp.state_change);
	WRITE_ONCE(sk->sk_error_report, sdp_tcp.error_report);
	RCU_INIT_POINTER(inet_csk(sk)->icsk_ulp_data, NULL);
	sdp_uring_unhook(sk);
}

/* Leave a plain TCP sock, unless it has been handed back already. */
void sdp_tcp_unhook(struct sock *sk)
{
	lock_sock(sk);
	if (inet_csk(sk)->icsk_ulp_ops == &sdp_ulp) {
		__sdp_tcp_unhook(sk);
		WRITE_ONCE(inet_csk(sk)->icsk_ulp_ops, NULL);
	}
	release_sock(sk);
}

/* Can a BPF program hand the children of @sk on to another listener? */
static bool sdp_tcp_steers_children(const struct sock *sk)
{
	const struct sock_reuseport *reuse;
	const struct bpf_prog *prog;

	reuse = rcu_dereference(sk->sk_reuseport_cb);
	prog = reuse ? rcu_dereference(reuse->prog) : NULL;
	return prog && prog->type == BPF_PROG_TYPE_SK_REUSEPORT &&
	       prog->expected_attach_type == BPF_SK_REUSEPORT_SELECT_OR_MIGRATE;
}

/* A child is SDP's from its birth, so that it can have a link before accept. */
static void sdp_ulp_clone(const struct request_sock *req, struct sock *child,
			  const gfp_t priority)
{
	const struct sdp_sock *parent = sdp_sk_rcu(child);
	struct sdp_sock *ssk = NULL;

	if (parent && READ_ONCE(parent->policy) != SDP_POLICY_TCP &&
	    try_module_get(THIS_MODULE)) {
		ssk = sdp_sock_alloc(child, parent, priority | __GFP_NOWARN);
		if (!ssk)
			module_put(THIS_MODULE);
	}
	if (!ssk) {
		__sdp_tcp_unhook(child);
		inet_csk(child)->icsk_ulp_ops = NULL;
		return;
	}
	/* It may be a copy from mid-adoption. A driver's callbacks stay. */
	if (!child->sk_user_data)
		sdp_tcp_set_callbacks(child);
	sdp_uring_hook(child);
	sdp_service_hold(sock_net(child));
	ssk->seq = tcp_rsk(req)->snt_isn + 1;
	ssk->peer_seq = tcp_rsk(req)->rcv_isn + 1;
	ssk->named = true;
	ssk->steered = parent->shared || sdp_tcp_steers_children(parent->sk);
	ssk->ask.not_before += ssk->awaits_link ? SDP_SERVER_DELAY : 0;
	rcu_assign_pointer(inet_csk(child)->icsk_ulp_data, ssk);
}

/* TCP itself ends a sock, such as a child in its accept queue. Any context. */
static void sdp_ulp_release(struct sock *sk)
{
	struct sdp_sock *ssk;

	ssk = rcu_dereference_protected(inet_csk(sk)->icsk_ulp_data, 1);
	__sdp_tcp_unhook(sk);
	sdp_sock_kill(ssk);
	sdp_service_put(sock_net(sk));
	sdp_sock_put(ssk);
}

/*
 * The ULP slot is the one place in a TCP sock that nothing else overwrites,
 * and holding it shuts out kTLS and sockmap, which would bypass our proto_ops.
 *
 * A sock that TCP might release pins the module through the slot. Any other is
 * unhooked first.
 */
static struct tcp_ulp_ops sdp_ulp = {
	.name		= SDP_ULP_NAME,
	.owner		= THIS_MODULE,
	.clone		= sdp_ulp_clone,
	.release	= sdp_ulp_release,
};

/* Has a ULP, a sockmap or a driver the sock? */
bool sdp_tcp_is_taken(struct sock *sk)
{
	return inet_csk_has_ulp(sk) || sk->sk_user_data ||
	       sk->sk_prot != sk->sk_prot_creator;
}

/* Is it connected, with nothing sent or read, so that we can tell its name? */
bool sdp_tcp_is_untouched(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	return sk->sk_state == TCP_ESTABLISHED && !tp->repair &&
	       !tp->bytes_sent && tp->write_seq == tp->snd_una &&
	       tp->rcv_nxt - tp->copied_seq == tp->bytes_received;
}

/* Needs the sock's lock, unless nobody else can reach it. */
static void __sdp_tcp_hook(struct sdp_sock *ssk)
{
	const struct tcp_sock *tp = tcp_sk(ssk->sk);
	struct sock *sk = ssk->sk;

	if (!sdp_sock_is_strict(ssk) && sdp_tcp_is_untouched(sk)) {
		/* Only a client's SYN counts as an acknowledged byte. */
		ssk->client = tp->bytes_acked;
		ssk->seq = tp->snd_una;
		ssk->peer_seq = tp->copied_seq;
		ssk->named = true;
		sdp_uring_hook(sk);
	}
	WRITE_ONCE(inet_csk(sk)->icsk_ulp_ops, &sdp_ulp);
	/* Children are copied without the lock. Let all pass through ours. */
	if (sk->sk_state == TCP_LISTEN)
		synchronize_net();
	rcu_assign_pointer(inet_csk(sk)->icsk_ulp_data, ssk);
	sdp_tcp_set_callbacks(sk);
}

/* Return: 0; or -EBUSY if the sock is taken. */
int sdp_tcp_hook(struct sdp_sock *ssk)
{
	bool taken;

	lock_sock(ssk->sk);
	taken = sdp_tcp_is_taken(ssk->sk);
	if (!taken)
		__sdp_tcp_hook(ssk);
	release_sock(ssk->sk);
	return taken ? -EBUSY : 0;
}

static void sdp_tcp_set_socket(struct sdp_sock *ssk, struct socket *sock)
{
	SOCK_INODE(sock)->i_private = ssk;
	WRITE_ONCE(ssk->sock, sock);
}

/*
 * Hook the sock of the TCP socket @sock, whose proto_ops are the caller's to
 * replace. Locking is as for __sdp_tcp_hook(). It sleeps only for a listener.
 */
void sdp_tcp_adopt(struct sdp_sock *ssk, struct socket *sock)
{
	/* The only way to inet6_stream_ops, which is not exported. */
	ssk->tcp = sock->ops;
	sdp_tcp_set_socket(ssk, sock);
	sdp_service_open(sock_net(ssk->sk));
	__sdp_tcp_hook(ssk);
}

/* Put a new TCP sock under @sock. Return: its state, or an error. */
struct sdp_sock *sdp_tcp_create(struct socket *sock, struct net *net,
				int family)
{
	struct socket *shell;
	struct sdp_sock *ssk;
	int err;

	err = __sock_create(net, family, SOCK_STREAM, IPPROTO_TCP, &shell, 0);
	if (err)
		return ERR_PTR(err);
	if (shell->ops->family == PF_SDP) {
		/* The caller's cgroup has had it adopted. */
		ssk = sdp_sk(shell);
		WRITE_ONCE(ssk->policy, SDP_POLICY_SDP);
	} else {
		ssk = sdp_sock_alloc(shell->sk, NULL, GFP_KERNEL_ACCOUNT);
		if (ssk)
			sdp_tcp_adopt(ssk, shell);
	}
	if (ssk) {
		sdp_tcp_set_socket(ssk, sock);
		sock_graft(ssk->sk, sock);
		shell->sk = NULL;
	}
	sock_release(shell);
	return ssk ?: ERR_PTR(-ENOMEM);
}

/* Take over the child that TCP has accepted into @sock. Return: it, or NULL. */
struct sdp_sock *sdp_tcp_accepted(struct socket *sock,
				  const struct sdp_sock *listener)
{
	struct sock *sk = sock->sk;
	struct sdp_sock *ssk;

	if (inet_csk(sk)->icsk_ulp_ops == &sdp_ulp) {
		ssk = rcu_dereference_protected(inet_csk(sk)->icsk_ulp_data, 1);
		/* The listener's socket has another. */
		module_put(THIS_MODULE);
		sdp_tcp_set_socket(ssk, sock);
		return ssk;
	}

	/* Its listener was plain TCP then, or had no memory, or was another. */
	ssk = sdp_sock_alloc(sk, listener, GFP_KERNEL_ACCOUNT);
	if (!ssk)
		return NULL;
	sdp_tcp_set_socket(ssk, sock);
	if (sdp_sock_is_strict(ssk))
		ssk->ask.error = -ENOBUFS;
	if (ssk->policy != SDP_POLICY_TCP && sdp_tcp_hook(ssk)) {
		if (sdp_sock_is_strict(ssk)) {
			sdp_sock_put(ssk);
			return NULL;
		}
		WRITE_ONCE(ssk->policy, SDP_POLICY_TCP);
		WRITE_ONCE(ssk->plain, true);
	}
	sdp_service_hold(sock_net(sk));
	return ssk;
}

/* Return: a TCP socket without a file or a sock; or NULL. */
struct socket *sdp_tcp_holder(const struct sdp_sock *ssk)
{
	struct socket *holder;

	if (sock_create_lite(ssk->sk->sk_family, SOCK_STREAM, IPPROTO_TCP,
			     &holder))
		return NULL;
	SOCK_INODE(holder)->i_uid = ssk->sk->sk_uid;
	__module_get(ssk->tcp->owner);
	holder->ops = ssk->tcp;
	return holder;
}

/*
 * Bytes for a link may outlast close(), which cannot fail. So their holder is
 * made before the first is taken.
 */
int sdp_tcp_reserve_holder(struct sdp_sock *ssk)
{
	lockdep_assert_held(&ssk->anchor_lock);
	if (!ssk->holder)
		ssk->holder = sdp_tcp_holder(ssk);
	return ssk->holder ? 0 : -ENOBUFS;
}

/* Move the anchor between its holder and a socket that has a file. */
void sdp_tcp_move(struct sdp_sock *ssk, struct socket *to)
{
	struct socket *from = ssk->sock;

	lockdep_assert_held(&ssk->lock);
	mutex_lock(&ssk->anchor_lock);
	lock_sock(ssk->sk);
	to->state = from->state;
	sock_graft(ssk->sk, to);
	from->sk = NULL;
	sdp_tcp_set_socket(ssk, to);
	release_sock(ssk->sk);
	mutex_unlock(&ssk->anchor_lock);
}

/* Have TCP take @sock for the socket of @sk, but keep its wait queue. */
void sdp_tcp_show(struct sock *sk, struct socket *sock)
{
	lock_sock(sk);
	set_bit(SOCK_NOSPACE, &sock->flags);
	write_lock_bh(&sk->sk_callback_lock);
	sk_set_socket(sk, sock);
	write_unlock_bh(&sk->sk_callback_lock);
	release_sock(sk);
}

/* Return: a reference to a sock in any state but TCP_LISTEN; or NULL. */
static struct sock *sdp_tcp_lookup(const struct sdp_ends *ends,
				   const struct sdp_name *name, int master)
{
	const union sdp_addr *local = &ends->local, *peer = &ends->peer;
	__be16 port = htons(name->peer_port);

	if (sdp_addr_is_v4(local))
		return sdp_lookup(__inet_lookup_established, ends->net,
				  peer->v4.sin_addr.s_addr, port,
				  local->v4.sin_addr.s_addr, name->port,
				  ends->ifindex, master);
	return sdp_lookup(__inet6_lookup_established, ends->net,
			  &peer->v6.sin6_addr, port, &local->v6.sin6_addr,
			  name->port, ends->ifindex, master);
}

/* Might a listener have answered the SYN with a cookie, and kept nothing? */
static bool sdp_tcp_sent_cookies(const struct sdp_ends *ends,
				 const struct sdp_name *name, int master)
{
#ifdef CONFIG_SYN_COOKIES
	const union sdp_addr *local = &ends->local, *peer = &ends->peer;
	__be16 port = htons(name->peer_port);
	struct sock *sk;

	if (sdp_addr_is_v4(local))
		sk = sdp_lookup(__inet_lookup_listener, ends->net, NULL, 0,
				peer->v4.sin_addr.s_addr, port,
				local->v4.sin_addr.s_addr, name->port,
				ends->ifindex, master);
	else
		sk = sdp_lookup(inet6_lookup_listener, ends->net, NULL, 0,
				&peer->v6.sin6_addr, port, &local->v6.sin6_addr,
				name->port, ends->ifindex, master);
	return sk && !tcp_synq_no_recent_overflow(sk);
#else
	return false;
#endif
}

/* TCP_DEFER_ACCEPT waits for a byte, which a strict client never sends. */
static void sdp_tcp_stop_deferring(struct sock *sk)
{
	struct sdp_sock *ssk = sk ? sdp_tcp_get(sk) : NULL;

	if (!ssk)
		return;
	if (READ_ONCE(ssk->defer_accept)) {
		struct inet_connection_sock *icsk = inet_csk(sk);

		WRITE_ONCE(ssk->defer_again, jiffies + SDP_DEFER_PAUSE);
		WRITE_ONCE(icsk->icsk_accept_queue.rskq_defer_accept, 0);
		sdp_sock_schedule(ssk, SDP_DEFER_PAUSE);
	}
	sdp_sock_put(ssk);
}

/*
 * Find the SDP socket that has the addresses and ports of a connection.
 * Return: a reference; or NULL, and then @why tells the peer why not.
 */
struct sdp_sock *sdp_tcp_find(const struct sdp_ends *ends,
			      const struct sdp_name *name,
			      enum sdp_refusal *why)
{
	int master = l3mdev_master_ifindex_by_index(ends->net, ends->ifindex);
	struct sdp_sock *ssk = NULL;
	struct sock *sk;

	rcu_read_lock();
	local_bh_disable();
	sk = sdp_tcp_lookup(ends, name, master);
	if (sk && READ_ONCE(sk->sk_state) == TCP_NEW_SYN_RECV) {
		sdp_tcp_stop_deferring(inet_reqsk(sk)->rsk_listener);
		*why = SDP_REFUSAL_LATER;
		sock_gen_put(sk);
	} else if (sk) {
		ssk = sk_fullsock(sk) ? sdp_tcp_get(sk) : NULL;
		*why = SDP_REFUSAL_PLAIN;
		sock_gen_put(sk);
	} else {
		*why = sdp_tcp_sent_cookies(ends, name, master) ?
		       SDP_REFUSAL_LATER : SDP_REFUSAL_UNKNOWN;
	}
	local_bh_enable();
	rcu_read_unlock();
	return ssk;
}

int __init sdp_tcp_init(void)
{
	struct socket *sock;
	int err;

	err = sock_create_kern(&init_net, AF_INET, SOCK_STREAM, IPPROTO_TCP,
			       &sock);
	if (err)
		return err;
	sdp_tcp.data_ready = sock->sk->sk_data_ready;
	sdp_tcp.write_space = sock->sk->sk_write_space;
	sdp_tcp.state_change = sock->sk->sk_state_change;
	sdp_tcp.error_report = sock->sk->sk_error_report;
	sock_release(sock);
	return 0;
}

/* @adopt serves setsockopt(TCP_ULP, "sdp"). */
int __init sdp_tcp_register(int (*adopt)(struct sock *sk))
{
	sdp_ulp.init = adopt;
	return tcp_register_ulp(&sdp_ulp);
}

void sdp_tcp_unregister(void)
{
	tcp_unregister_ulp(&sdp_ulp);
}

MODULE_ALIAS_TCP_ULP(SDP_ULP_NAME);
