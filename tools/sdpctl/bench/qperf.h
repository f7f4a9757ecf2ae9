/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Raw verbs, as qperf measures them.
 *
 * qperf's server listens on every address and grants any size and time, so our
 * server runs qperf's client, with arguments that it has checked. Our client
 * runs qperf's server, for one measurement. The stream thus goes the other way.
 */
#ifndef SDPCTL_QPERF_H
#define SDPCTL_QPERF_H

#include <stdio.h>

#include "protocol.h"

/* How a report starts if the fault was at the listening end. */
#define QPERF_LISTENER "server: "

struct qperf {
	pid_t pid;
	FILE *output;
};

bool qperf_is_installed(void);
struct qperf qperf_listen(const struct bench_request *request, int port);
void qperf_stop(struct qperf qperf);
/* Returns what qperf printed: its figures, or why it has none. */
struct text qperf_measure(const struct bench_request *request,
			  union traffic_address listener);
/* Returns 0 if @report lacks it. */
double qperf_figure(const struct text *report, const char *name);

#endif /* SDPCTL_QPERF_H */
