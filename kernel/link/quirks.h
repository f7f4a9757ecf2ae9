/* SPDX-License-Identifier: GPL-2.0 */
/* Where a driver departs from the verbs. quirks.c says which, and how. */
#ifndef _SDP_LINK_QUIRKS_H
#define _SDP_LINK_QUIRKS_H

#include <linux/bits.h>

/**
 * enum sdp_quirk - faults of single drivers that we work around
 * @SDP_QUIRK_ONE_NETNS: It serves one network namespace.
 * @SDP_QUIRK_TASK_NETNS: It connects and listens in the namespace of the task
 *	that calls it, which for our workers is the first.
 * @SDP_QUIRK_BLOCKING_CONNECT: rdma_connect() can block for minutes.
 * @SDP_QUIRK_ACCEPT_RACE: What arrives during an accept is not looked at until
 *	more arrives.
 * @SDP_QUIRK_INFINITE_RETRY: A retry count of 7 means for ever.
 * @SDP_QUIRK_SIGNAL_SENDS: An unsignalled Send may use its buffer after a later
 *	request has completed.
 * @SDP_QUIRK_KEEPS_PAGES: It may still transmit a Read response from a region's
 *	pages after the key is invalid and the queue pair is gone.
 * @SDP_QUIRK_REPLAYS_REG_MR: A resend runs later registrations again.
 * @SDP_QUIRK_NO_REMOTE_INV: A peer's Send with Invalidate cannot be trusted.
 * @SDP_QUIRK_NO_FAST_REG: A region cannot have an address of our choosing, or
 *	cannot be invalidated.
 * @SDP_QUIRK_LATE_PACKETS: A packet that arrives while its queue pair is being
 *	destroyed can use it after it is freed.
 * @SDP_QUIRK_NO_INLINE: It grants inline Sends, but sends them empty.
 */
enum sdp_quirk {
	SDP_QUIRK_ONE_NETNS		= BIT(0),
	SDP_QUIRK_TASK_NETNS		= BIT(1),
	SDP_QUIRK_BLOCKING_CONNECT	= BIT(2),
	SDP_QUIRK_ACCEPT_RACE		= BIT(3),
	SDP_QUIRK_INFINITE_RETRY	= BIT(4),
	SDP_QUIRK_SIGNAL_SENDS		= BIT(5),
	SDP_QUIRK_KEEPS_PAGES		= BIT(6),
	SDP_QUIRK_REPLAYS_REG_MR	= BIT(7),
	SDP_QUIRK_NO_REMOTE_INV		= BIT(8),
	SDP_QUIRK_NO_FAST_REG		= BIT(9),
	SDP_QUIRK_LATE_PACKETS		= BIT(10),
	SDP_QUIRK_NO_INLINE		= BIT(11),
};

#endif /* _SDP_LINK_QUIRKS_H */
