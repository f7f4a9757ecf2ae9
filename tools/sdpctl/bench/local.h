/* SPDX-License-Identifier: GPL-2.0 */
/* What each end of a benchmark finds out about itself. */
#ifndef SDPCTL_LOCAL_H
#define SDPCTL_LOCAL_H

#include "protocol.h"

#define MEGABIT (1e6 / 8)

struct local_port {
	struct text device;		/* empty if the address has none */
	enum sdp_transport transport;
	struct bench_port rates;
};

/* Seconds: of the clock, and that all processors have worked. */
struct usage {
	double elapsed;
	double cpu;
};

struct local_port local_port_of(int fd);
struct usage usage_now(void);
struct usage usage_since(struct usage start);

#endif /* SDPCTL_LOCAL_H */
