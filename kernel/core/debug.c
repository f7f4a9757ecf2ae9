// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/debug/ib_sdp: injected failures and switches, lowered limits. */

#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/jhash.h>
#include <linux/jiffies.h>

#include "debug.h"

struct sdp_override sdp_override;

static struct dentry *sdp_debug_dir;
static struct fault_attr sdp_failures[SDP_FAIL_COUNT];

static u32 sdp_switch_seed;		/* 0: no random switches */
static u32 sdp_switch_calls = 8;
static u32 sdp_switch_ms = 50;
static atomic_t sdp_switch_draws;

/**
 * sdp_should_fail() - Ask whether to inject a failure
 * @what: the operation that is about to be tried
 *
 * Context: Any context.
 * Return: true if the caller has to act as if it had failed.
 */
bool sdp_should_fail(enum sdp_failure what)
{
	return should_fail(&sdp_failures[what], 1);
}

/* Return: the seed's next number, from 1 to @range; or 0 without either. */
static u32 sdp_switch_draw(u32 range)
{
	u32 seed = READ_ONCE(sdp_switch_seed);

	if (!seed || !range)
		return 0;
	return 1 + jhash_1word(atomic_inc_return(&sdp_switch_draws), seed) %
		   range;
}

/**
 * sdp_should_switch() - Ask whether a call is to move its stream at random
 *
 * Context: Any context.
 * Return: true if it has to ask for a link, or give back the one that it has.
 */
bool sdp_should_switch(void)
{
	return sdp_switch_draw(READ_ONCE(sdp_switch_calls)) == 1;
}

/**
 * sdp_switch_delay() - Ask when a stream is to move without any call
 *
 * Context: Any context.
 * Return: jiffies, or 0 for never.
 */
unsigned long sdp_switch_delay(void)
{
	return msecs_to_jiffies(sdp_switch_draw(READ_ONCE(sdp_switch_ms)));
}

static int sdp_switch_seed_get(void *unused, u64 *seed)
{
	*seed = READ_ONCE(sdp_switch_seed);
	return 0;
}

static int sdp_switch_seed_set(void *unused, u64 seed)
{
	atomic_set(&sdp_switch_draws, 0);
	WRITE_ONCE(sdp_switch_seed, seed);
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(sdp_switch_seed_fops, sdp_switch_seed_get,
			 sdp_switch_seed_set, "%llu\n");

void __init sdp_debug_init(void)
{
	static const char *const names[SDP_FAIL_COUNT] = {
		[SDP_FAIL_PIN]	= "fail_pin",
		[SDP_FAIL_MR]	= "fail_mr",
		[SDP_FAIL_MAP]	= "fail_map",
		[SDP_FAIL_POST]	= "fail_post",
	};
	struct dentry *dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	int i;

	for (i = 0; i < SDP_FAIL_COUNT; i++) {
		sdp_failures[i] = (struct fault_attr)FAULT_ATTR_INITIALIZER;
		sdp_failures[i].verbose = 0;
		fault_create_debugfs_attr(names[i], dir, &sdp_failures[i]);
	}
	debugfs_create_u32("max_mr_pages", 0600, dir,
			   &sdp_override.max_mr_pages);
	debugfs_create_bool("no_inline", 0600, dir, &sdp_override.no_inline);
	debugfs_create_bool("no_remote_invalidate", 0600, dir,
			    &sdp_override.no_remote_invalidate);
	debugfs_create_file_unsafe("switch_seed", 0600, dir, NULL,
				   &sdp_switch_seed_fops);
	debugfs_create_u32("switch_calls", 0600, dir, &sdp_switch_calls);
	debugfs_create_u32("switch_ms", 0600, dir, &sdp_switch_ms);
	sdp_debug_dir = dir;
}

void sdp_debug_exit(void)
{
	debugfs_remove_recursive(sdp_debug_dir);
}
