// SPDX-License-Identifier: GPL-2.0
/*
 * The only file that names drivers. The others test a bit of enum sdp_quirk.
 *
 * These rules hold on every device, as they cost nothing, though it takes one
 * driver to show the need:
 *
 *  - A later completion never retires a Read. siw lets requests overtake one.
 *  - No request is fenced. A fence also stops siw's Read responses, so two
 *    ends that both read would wait for each other.
 *  - The retry count is 7. With any less, that many losses in one Write end a
 *    queue pair on rxe.
 *  - A request of no bytes has a scatter list too. cxgb4 reads its first entry.
 *  - A Write of no bytes has a key other than 0, which iWARP hardware may take
 *    for its privileged one.
 *  - A region's page size is one that the device lists. irdma takes 16 KiB or
 *    64 KiB for 4 KiB, and would reach the wrong memory.
 *  - No request's id fits 32 bits. bnxt_re keeps one such for itself, and hides
 *    its completions.
 *  - A link's user polls before we disconnect. bnxt_re drops the completions
 *    that a stopped queue pair has left.
 */

#include "internal.h"

u32 sdp_quirks_of(const struct ib_device *device)
{
	switch (device->ops.driver_id) {
	case RDMA_DRIVER_RXE:
		/*
		 * One connect from another namespace can stop rdma_cm on the
		 * whole device. A replayed registration fails unless an
		 * invalidation precedes it, which rxe holds back until nothing
		 * is left to resend.
		 */
		return SDP_QUIRK_ONE_NETNS | SDP_QUIRK_INFINITE_RETRY |
		       SDP_QUIRK_REPLAYS_REG_MR | SDP_QUIRK_LATE_PACKETS;
	case RDMA_DRIVER_SIW:
		/*
		 * siw is a kernel TCP socket. It answers a request before it
		 * watches that socket, and hands pages to it by reference. It
		 * also lets a peer invalidate a key ahead of its registration,
		 * or during a Read.
		 */
		return SDP_QUIRK_TASK_NETNS | SDP_QUIRK_BLOCKING_CONNECT |
		       SDP_QUIRK_ACCEPT_RACE | SDP_QUIRK_SIGNAL_SENDS |
		       SDP_QUIRK_KEEPS_PAGES | SDP_QUIRK_NO_REMOTE_INV;
	case RDMA_DRIVER_HFI1:
	case RDMA_DRIVER_QIB:
		/* rdmavt checks an lkey against the DMA address. */
		return SDP_QUIRK_NO_FAST_REG;
	case RDMA_DRIVER_OCRDMA:
		/* It takes a region's address for a DMA address in its page. */
		return SDP_QUIRK_NO_FAST_REG;
	case RDMA_DRIVER_HNS:
		/* It has fast registration, but no local invalidation. */
		return SDP_QUIRK_NO_FAST_REG;
	case RDMA_DRIVER_BNXT_RE:
		/* Its verbs put the bytes where its queue does not look. */
		return SDP_QUIRK_NO_INLINE;
	default:
		return 0;
	}
}

/* rxe serves its interface's namespace, or on older kernels the first one. */
static bool sdp_rxe_serves(const struct rdma_cm_id *id, const struct net *net)
{
	struct net_device *dev;
	bool serves;

	if (!SDP_SOFT_ROCE_HAS_NETNS)
		return net_eq(net, &init_net);
	dev = sdp_ib_get_netdev(id->device, id->port_num);
	serves = dev && net_eq(dev_net(dev), net);
	dev_put(dev);
	return serves;
}

/* Can the device that @id is bound to carry the traffic of its namespace? */
bool sdp_quirks_allow_netns(const struct rdma_cm_id *id)
{
	const struct net *net = id->route.addr.dev_addr.net;
	u32 quirks = sdp_quirks_of(id->device);

	if (quirks & SDP_QUIRK_ONE_NETNS)
		return sdp_rxe_serves(id, net);
	if ((quirks & SDP_QUIRK_TASK_NETNS) && !net_eq(net, &init_net))
		return false;
	return rdma_dev_access_netns(id->device, net);
}
