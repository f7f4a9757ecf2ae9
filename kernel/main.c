// SPDX-License-Identifier: GPL-2.0
/* Sockets Direct Protocol: loading and unloading. */

#include <linux/module.h>

#include "sock/sock.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int __init sdp_init(void)
{
	int err;

	err = sdp_limits_init();
	if (err)
		return err;
	err = sdp_netns_init();
	if (err)
		goto exit_limits;
	err = sdp_link_init();
	if (err)
		goto exit_netns;
	err = sdp_conn_init();
	if (err)
		goto exit_link;
	err = sdp_connect_init();
	if (err)
		goto exit_conn;
	err = sdp_port_init();
	if (err)
		goto exit_connect;
	err = sdp_proc_init();
	if (err)
		goto exit_port;
	err = sdp_family_init();
	if (err)
		goto exit_proc;
	sdp_debug_init();
	return 0;

exit_proc:
	sdp_proc_exit();
exit_port:
	sdp_port_exit();
exit_connect:
	sdp_connect_exit();
exit_conn:
	sdp_conn_exit();
exit_link:
	sdp_link_exit();
exit_netns:
	sdp_netns_exit();
exit_limits:
	sdp_limits_exit();
	return err;
}

static void __exit sdp_exit(void)
{
	sdp_family_exit();
	sdp_proc_exit();
	sdp_port_exit();
	sdp_connect_exit();
	sdp_conn_exit();
	sdp_link_exit();
	sdp_netns_exit();
	sdp_limits_exit();
	sdp_debug_exit();
}

module_init(sdp_init);
module_exit(sdp_exit);

MODULE_DESCRIPTION("Sockets Direct Protocol: TCP-compatible sockets over RDMA");
MODULE_LICENSE("GPL");
