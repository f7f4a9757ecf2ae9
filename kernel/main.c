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
	err = sdp_conn_init();
	if (err)
		goto exit_limits;
	err = sdp_sock_init(sdp_sock_work);
	if (err)
		goto exit_conn;
	err = sdp_netns_init();
	if (err)
		goto exit_sock;
	err = sdp_service_init(&sdp_attach_service_ops);
	if (err)
		goto exit_netns;
	err = sdp_proc_init();
	if (err)
		goto exit_service;
	err = sdp_family_init();
	if (err)
		goto exit_proc;
	sdp_netns_watch(sdp_family_reconfigure);
	sdp_debug_init();
	return 0;

exit_proc:
	sdp_proc_exit();
exit_service:
	sdp_service_exit();
exit_netns:
	sdp_netns_exit();
exit_sock:
	sdp_sock_exit();
exit_conn:
	sdp_conn_exit();
exit_limits:
	sdp_limits_exit();
	return err;
}

static void __exit sdp_exit(void)
{
	sdp_netns_watch(NULL);
	sdp_family_exit();
	sdp_proc_exit();
	sdp_close_orphans();
	sdp_sock_drain();
	sdp_service_exit();
	/* Their work items count in the namespaces' statistics. */
	sdp_sock_exit();
	sdp_conn_exit();
	sdp_closed_exit();
	sdp_netns_exit();
	sdp_limits_exit();
	sdp_debug_exit();
}

module_init(sdp_init);
module_exit(sdp_exit);

MODULE_DESCRIPTION("Sockets Direct Protocol: TCP-compatible sockets over RDMA");
MODULE_LICENSE("GPL");
MODULE_VERSION(SDP_VERSION);
