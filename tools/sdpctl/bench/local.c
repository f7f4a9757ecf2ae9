// SPDX-License-Identifier: GPL-2.0
/* What each end of a benchmark finds out about itself. */
#include <stdlib.h>
#include <string.h>

#include "../../libsdp/address.h"
#include "../common/fabric.h"
#include "../common/host.h"
#include "local.h"

/* The first columns of /proc/stat. */
enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, CPU_COLUMNS };

/* The RDMA port that has the address of a connected socket. */
struct local_port local_port_of(int fd)
{
	union traffic_address address = bench_local_address(fd);
	struct local_port local = { 0 };
	const struct port *port = NULL;
	struct fabric fabric;
	struct endpoint end;

	fabric_read(&fabric);
	if (endpoint_from_sockaddr(&end, &address.any, sizeof(address)))
		port = fabric_find(&fabric, &end.address);
	if (port)
		local = (struct local_port){
			.device = port->device,
			.transport = port->transport,
			.rates.link_rate = port->rate / MEGABIT,
			.rates.pcie_rate = pcie_rate(&port->pcie) / MEGABIT,
			.rates.software = port->software,
		};
	fabric_free(&fabric);
	return local;
}

/* The whole host's: interrupts and kernel threads do much of the work. */
struct usage usage_now(void)
{
	struct text line = host_read("/proc", "stat");
	char *field = line.s + strcspn(line.s, " ");
	double ticks = 0;

	for (int column = 0; column < CPU_COLUMNS; column++) {
		double value = strtod(field, &field);

		if (column != IDLE && column != IOWAIT)
			ticks += value;
	}
	return (struct usage){ traffic_now(), ticks / sysconf(_SC_CLK_TCK) };
}

struct usage usage_since(struct usage start)
{
	struct usage now = usage_now();

	return (struct usage){ now.elapsed - start.elapsed,
			       now.cpu - start.cpu };
}
