/* SPDX-License-Identifier: GPL-2.0 */
/* For debug kernels: what software devices hide, or never do. */
#ifndef _SDP_CORE_DEBUG_H
#define _SDP_CORE_DEBUG_H

#include <linux/dma-direction.h>
#include <net/net_debug.h>

enum sdp_failure {
	SDP_FAIL_PIN,
	SDP_FAIL_MR,
	SDP_FAIL_MAP,
	SDP_FAIL_POST,
	SDP_FAIL_COUNT,
};

/* Lowers what new links see of a device's capabilities. */
struct sdp_override {
	u32 max_mr_pages;		/* 0: the device's own */
	bool no_inline;
	bool no_remote_invalidate;
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
extern struct sdp_override sdp_override;

bool sdp_should_fail(enum sdp_failure what);
bool sdp_should_switch(void);
unsigned long sdp_switch_delay(void);
void sdp_debug_init(void);
void sdp_debug_exit(void);
#else
#define sdp_override	((struct sdp_override) {})

static inline bool sdp_should_fail(enum sdp_failure what) { return false; }
static inline bool sdp_should_switch(void) { return false; }
static inline unsigned long sdp_switch_delay(void) { return 0; }
static inline void sdp_debug_init(void) {}
static inline void sdp_debug_exit(void) {}
#endif

/*
 * Whether the CPU or the device owns some memory. Software devices work either
 * way, so only these assertions show a mistake there.
 */
struct sdp_dma_state {
	bool device;
	u8 dir;
};

static inline void sdp_dma_assert_cpu(const struct sdp_dma_state *state)
{
	DEBUG_NET_WARN_ON_ONCE(state->device);
}

static inline void sdp_dma_assert_device(const struct sdp_dma_state *state,
					 enum dma_data_direction dir)
{
	DEBUG_NET_WARN_ON_ONCE(!state->device || state->dir != dir);
}

static inline void sdp_dma_mapped(struct sdp_dma_state *state,
				  enum dma_data_direction dir)
{
	sdp_dma_assert_cpu(state);
	state->device = true;
	state->dir = dir;
}

static inline void sdp_dma_unmapped(struct sdp_dma_state *state,
				    enum dma_data_direction dir)
{
	sdp_dma_assert_device(state, dir);
	state->device = false;
}

#endif /* _SDP_CORE_DEBUG_H */
