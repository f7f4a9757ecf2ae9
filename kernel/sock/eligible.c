// SPDX-License-Identifier: GPL-2.0
/*
 * May a connection have a link? Only if its bytes would reach the same peer by
 * the same way, and lose no protection, and nobody else is using its anchor.
 */

#include <net/ip6_route.h>
#include <net/route.h>

#include "sock.h"

/* Judge TCP's route by what both families have. */
static enum sdp_refusal sdp_route_judge(const struct dst_entry *dst, bool local,
					const struct sdp_ends *ends, u32 *mtu)
{
	*mtu = dst_mtu(dst);
	/* A route that awaits its keys has no transform yet. */
	if (dst_xfrm(dst) || (dst->flags & DST_XFRM_QUEUE))
		return SDP_REFUSAL_IPSEC;
	if (!local && (dst->lwtstate || dst->dev->ifindex != ends->ifindex))
		return SDP_REFUSAL_ROUTE;
	return SDP_REFUSAL_NONE;
}

static enum sdp_refusal sdp_route_v4(struct sock *sk,
				     const struct sdp_ends *ends, u32 *mtu)
{
	struct flowi4 flow, link_flow = {
		.flowi4_oif = ends->ifindex,
		.daddr = ends->peer.v4.sin_addr.s_addr,
		.saddr = ends->local.v4.sin_addr.s_addr,
	};
	struct rtable *rt, *link_rt;
	enum sdp_refusal why;
	bool local;

	rt = ip_route_output_ports(ends->net, &flow, sk, link_flow.daddr,
				   link_flow.saddr, sk->sk_dport,
				   inet_sk(sk)->inet_sport, IPPROTO_TCP,
				   RT_TOS(READ_ONCE(inet_sk(sk)->tos)),
				   READ_ONCE(sk->sk_bound_dev_if));
	if (IS_ERR(rt))
		return SDP_REFUSAL_ROUTE;
	local = rt->rt_flags & RTCF_LOCAL;
	why = sdp_route_judge(&rt->dst, local, ends, mtu);
	if (!why && !local) {
		link_rt = ip_route_output_key(ends->net, &link_flow);
		if (IS_ERR(link_rt) || rt_nexthop(link_rt, flow.daddr) !=
				       rt_nexthop(rt, flow.daddr))
			why = SDP_REFUSAL_ROUTE;
		if (!IS_ERR(link_rt))
			ip_rt_put(link_rt);
	}
	ip_rt_put(rt);
	return why;
}

static const struct in6_addr *sdp_nexthop_v6(const struct dst_entry *dst,
					     const struct in6_addr *daddr)
{
	return rt6_nexthop(container_of(dst, struct rt6_info, dst), daddr);
}

static enum sdp_refusal sdp_route_v6(struct sock *sk,
				     const struct sdp_ends *ends, u32 *mtu)
{
	const struct in6_addr *daddr = &ends->peer.v6.sin6_addr;
	struct flowi6 flow, link_flow = {
		.flowi6_oif = ends->ifindex,
		.daddr = *daddr,
		.saddr = ends->local.v6.sin6_addr,
	};
	struct dst_entry *dst, *link_dst;
	enum sdp_refusal why;
	bool local;

	flow = link_flow;
	flow.flowi6_oif = READ_ONCE(sk->sk_bound_dev_if);
	flow.flowi6_mark = READ_ONCE(sk->sk_mark);
	flow.flowi6_uid = sk->sk_uid;
	flow.flowi6_proto = IPPROTO_TCP;
	flow.flowlabel = ip6_make_flowinfo(inet6_sk(sk)->tclass, 0);
	flow.fl6_sport = inet_sk(sk)->inet_sport;
	flow.fl6_dport = sk->sk_dport;
	security_sk_classify_flow(sk, flowi6_to_flowi_common(&flow));
	dst = ip6_dst_lookup_flow(ends->net, sk, &flow, NULL);
	if (IS_ERR(dst))
		return SDP_REFUSAL_ROUTE;
	local = container_of(dst, struct rt6_info, dst)->rt6i_flags & RTF_LOCAL;
	why = sdp_route_judge(dst, local, ends, mtu);
	if (!why && !local) {
		link_dst = ip6_route_output(ends->net, NULL, &link_flow);
		if (link_dst->error ||
		    !ipv6_addr_equal(sdp_nexthop_v6(link_dst, daddr),
				     sdp_nexthop_v6(dst, daddr)))
			why = SDP_REFUSAL_ROUTE;
		dst_release(link_dst);
	}
	dst_release(dst);
	return why;
}

static bool sdp_has_ipsec_policy(const struct sock *sk)
{
#ifdef CONFIG_XFRM
	return rcu_access_pointer(sk->sk_policy[0]) ||
	       rcu_access_pointer(sk->sk_policy[1]);
#else
	return false;
#endif
}

static bool sdp_has_keys(const struct sock *sk)
{
#ifdef CONFIG_TCP_MD5SIG
	if (rcu_access_pointer(tcp_sk(sk)->md5sig_info))
		return true;
#endif
#ifdef CONFIG_TCP_AO
	if (rcu_access_pointer(tcp_sk(sk)->ao_info))
		return true;
#endif
	return false;
}

/* A strict socket has asked for RDMA, on which these have no effect. */
static bool sdp_has_packet_options(const struct sdp_sock *ssk)
{
	const struct sock *sk = ssk->sk;

	return !sdp_sock_is_strict(ssk) &&
	       (READ_ONCE(sk->sk_max_pacing_rate) != ~0UL ||
		rcu_access_pointer(sk->sk_filter) || READ_ONCE(ssk->stamped) ||
		READ_ONCE(sk->sk_tsflags) || sock_flag(sk, SOCK_RCVTSTAMP));
}

static bool sdp_needs_tcp(const struct sdp_sock *ssk)
{
	const struct sock *sk = ssk->sk;

	/* The last two show a driver that has taken the descriptor. */
	return sdp_has_packet_options(ssk) || sdp_has_keys(sk) ||
	       READ_ONCE(sk->sk_user_data) || sock_flag(sk, SOCK_MEMALLOC);
}

/*
 * Nobody tells us of SOL_SOCKET's options or of a driver, so each data call
 * looks. Return: true if the stream has to be on TCP, where it is now going.
 */
bool sdp_follow_options(const struct sdp_sock *ssk, struct sdp_conn *conn)
{
	bool linked;

	if (likely(!sdp_needs_tcp(ssk)))
		return false;
	linked = READ_ONCE(conn->view.linked);
	/* One that reads TCP by itself would miss bytes, and see records. */
	if (READ_ONCE(ssk->sk->sk_user_data) &&
	    (linked || sdp_conn_has_rx(conn)))
		sdp_conn_fail(conn, -ECONNRESET);
	else if (linked)
		sdp_conn_checked(conn, SDP_REFUSAL_OPTION);
	return true;
}

/* Might a child be accepted past SDP, as by SO_REUSEPORT's next listener? */
static bool sdp_may_migrate(const struct sdp_sock *ssk)
{
	const struct sock *sk = ssk->sk;

	if (READ_ONCE(ssk->sock))
		return false;
	return ssk->steered ||
	       (sk->sk_reuseport &&
		READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_migrate_req));
}

static bool sdp_has_migrated(const struct sock *sk)
{
	const struct proto_ops *ops = NULL;
	const struct socket *sock;

	rcu_read_lock();
	sock = READ_ONCE(sk->sk_socket);
	if (sock && READ_ONCE(sock->file))
		ops = READ_ONCE(sock->ops);
	rcu_read_unlock();
	return ops && ops->family != PF_SDP;
}

/*
 * Return: why @ssk may not have a link between @ends, which are its own; or
 * else SDP_REFUSAL_NONE, with the MTU of the whole path in @mtu.
 */
enum sdp_refusal sdp_eligible(const struct sdp_sock *ssk,
			      const struct sdp_ends *ends, u32 *mtu)
{
	bool ipv4 = sdp_addr_is_v4(&ends->local);
	struct sdp_net *sn = sdp_net(ends->net);
	struct sock *sk = ssk->sk;
	enum sdp_refusal why;
	u32 headers;

	if (READ_ONCE(ssk->plain) || sdp_has_migrated(sk))
		return SDP_REFUSAL_PLAIN;
	if (sdp_may_migrate(ssk))
		return SDP_REFUSAL_LATER;
	if (!ssk->client &&
	    !sdp_subnets_allow(&sn->allowed_subnets, &ends->peer)) {
		sdp_stat_inc(sn, SDP_STAT_DENIED_REQUESTS);
		return SDP_REFUSAL_DENIED;
	}
	if (sdp_needs_tcp(ssk))
		return SDP_REFUSAL_OPTION;
	if (sdp_has_ipsec_policy(sk))
		return SDP_REFUSAL_IPSEC;

	why = ipv4 ? sdp_route_v4(sk, ends, mtu) :
		     sdp_route_v6(sk, ends, mtu);
	if (why)
		return why;
	/* The peer's MSS tells of its own MTU. */
	headers = sizeof(struct tcphdr) +
		  (ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr));
	*mtu = min(*mtu, READ_ONCE(tcp_sk(sk)->rx_opt.mss_clamp) + headers);
	return SDP_REFUSAL_NONE;
}
