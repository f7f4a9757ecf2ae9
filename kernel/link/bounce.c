// SPDX-License-Identifier: GPL-2.0
/*
 * Our share of the kernel's bounce buffers, through which all DMA goes in a
 * confidential VM. The disks and network cards need the same small pool, so
 * links take half of it at most, and regions an eighth.
 */

#include "internal.h"

/* Its buffers, and one more for short messages and the device's own tables. */
#define SDP_BOUNCE_LINK	((SDP_RING_MIN + SDP_BOUNCE_SENDS + 1) * SDP_BUF_SIZE)

static atomic_long_t sdp_bounce_links;
static atomic_long_t sdp_bounce_regions;

static bool sdp_bounce_take(atomic_long_t *used, long bytes, long most)
{
	long old = atomic_long_read(used);

	do {
		if (old + bytes > most)
			return false;
	} while (!atomic_long_try_cmpxchg(used, &old, old + bytes));
	return true;
}

/* Return: 0; -EAGAIN if there will be room shortly; or -ENOBUFS. */
int sdp_bounce_charge_link(struct sdp_link *link)
{
	if (!link->path.bounces)
		return 0;
	link->bounce_charged = sdp_bounce_take(&sdp_bounce_links,
					       SDP_BOUNCE_LINK,
					       link->dev->bounce_pool / 2);
	return link->bounce_charged ? 0 : sdp_link_make_room(link->ends.net);
}

void sdp_bounce_uncharge_link(struct sdp_link *link)
{
	if (link->bounce_charged)
		atomic_long_sub(SDP_BOUNCE_LINK, &sdp_bounce_links);
}

/* Return: false if a region of @pages may not be mapped now. */
bool sdp_bounce_charge_region(const struct sdp_link *link, u32 pages)
{
	return !link->path.bounces ||
	       sdp_bounce_take(&sdp_bounce_regions, pages * PAGE_SIZE,
			       link->dev->bounce_pool / 8);
}

void sdp_bounce_uncharge_region(const struct sdp_link *link, u32 pages)
{
	if (link->path.bounces)
		atomic_long_sub(pages * PAGE_SIZE, &sdp_bounce_regions);
}
