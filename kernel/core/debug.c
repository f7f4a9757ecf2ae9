// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/debug/ib_sdp: injected failures, and lowered device limits. */

#include <linux/debugfs.h>
#include <linux/fault-inject.h>

#include "debug.h"

struct sdp_override sdp_override;

static struct dentry *sdp_debug_dir;
static struct fault_attr sdp_failures[SDP_FAIL_COUNT];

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
	sdp_debug_dir = dir;
}

void sdp_debug_exit(void)
{
	debugfs_remove_recursive(sdp_debug_dir);
}
