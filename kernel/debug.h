/* SPDX-License-Identifier: GPL-2.0 */
/* For debug kernels: what software devices hide, or never do. */
#ifndef _SDP_DEBUG_H
#define _SDP_DEBUG_H

#include <linux/dma-direction.h>
#include <net/net_debug.h>

enum sdp_failure {
	SDP_FAIL_PIN,
	SDP_FAIL_MR,
	SDP_FAIL_MAP,
	SDP_FAIL_POST,
	SDP_FAIL_COUNT,
};

/* Makes devices look poorer than they are, to new connections. */
struct sdp_handicap {
	u32 max_mr_pages;		/* 0: the device's own */
	bool no_inline;
	bool no_remote_invalidate;
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
extern struct sdp_handicap sdp_handicap;

bool sdp_should_fail(enum sdp_failure what);
void sdp_debug_init(void);
void sdp_debug_exit(void);
#else
#define sdp_handicap	((struct sdp_handicap) {})

static inline bool sdp_should_fail(enum sdp_failure what) { return false; }
static inline void sdp_debug_init(void) {}
static inline void sdp_debug_exit(void) {}
#endif

/* Who may touch some memory. rxe and siw work whatever the answer. */
struct sdp_dma_owner {
	bool device;
	u8 dir;
};

static inline void sdp_dma_assert_cpu(const struct sdp_dma_owner *owner)
{
	DEBUG_NET_WARN_ON_ONCE(owner->device);
}

static inline void sdp_dma_assert_device(const struct sdp_dma_owner *owner,
					 enum dma_data_direction dir)
{
	DEBUG_NET_WARN_ON_ONCE(!owner->device || owner->dir != dir);
}

static inline void sdp_dma_mapped(struct sdp_dma_owner *owner,
				  enum dma_data_direction dir)
{
	sdp_dma_assert_cpu(owner);
	owner->device = true;
	owner->dir = dir;
}

static inline void sdp_dma_unmapped(struct sdp_dma_owner *owner,
				    enum dma_data_direction dir)
{
	sdp_dma_assert_device(owner, dir);
	owner->device = false;
}

#endif /* _SDP_DEBUG_H */
