/* SPDX-License-Identifier: GPL-2.0 */
/* The machine that the peer shares with the module. */
#ifndef WIREPEER_MACHINE_H
#define WIREPEER_MACHINE_H

#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <stdatomic.h>

/* An address of the peer's, which the module takes for another host. */
struct host {
	struct rdma_cm_id *service;
	struct in_addr address;
	atomic_bool taken;
};

struct counters {
	char text[4096];
};

extern struct in_addr module_address;

void machine_set_up(void);
struct host *host_take(void);
void host_give_back(struct host *host);

void set_sysctl(const char *name, const char *value);
void reset_sysctls(void);

void counters_read(struct counters *counters);
long long counter_now(const char *name);
long long counter_rise(const struct counters *before, const char *name);

#endif /* WIREPEER_MACHINE_H */
