/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The same traffic on a bare queue pair: the ceiling for any socket over RDMA.
 *
 * It serves on a wire with delay, where qperf's lack of a warm-up would show.
 * A stream is RDMA Writes, and a ping-pong is Sends. Both ends sleep while they
 * wait, as blocking sockets do. A run has one connection and no @transport.
 */
#ifndef TRAFFIC_VERBS_H
#define TRAFFIC_VERBS_H

#include "../../../tools/traffic/traffic.h"

struct rdma_cm_id;

/* Listening on port 0 fills in the port. */
int traffic_verbs_listen(struct traffic_run *run, struct rdma_cm_id **listener);
/* Serves one run, and closes the listener. */
int traffic_verbs_server(const struct traffic_run *run,
			 struct rdma_cm_id *listener);
int traffic_verbs_client(const struct traffic_run *run,
			 struct traffic_result *result);

#endif
