// SPDX-License-Identifier: GPL-2.0
/* The command crowd: what many connections at once cost in time and memory. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "checked.h"

#define MESSAGE		1000
#define SPARE_FILES	16

static long free_kib(void)
{
	struct sysinfo info;

	OK(sysinfo(&info));
	return info.freeram * info.mem_unit / KIB;
}

static long lap_ms(void)
{
	static long last;
	long start = last;

	last = now_ms();
	return last - start;
}

/* Connection i has the ends 2i and 2i + 1. */
void crowd(void)
{
	unsigned int ends = 2 * options.count;
	struct rlimit files = { ends + SPARE_FILES, ends + SPARE_FILES };
	struct address at = options.address;
	int listener = OK(open_listener(&at, SDP_POLICY_SDP, PATH_BCOPY));
	int *fds = (int *)new_buffer(ends * sizeof(*fds));
	long before = free_kib();

	OK(setrlimit(RLIMIT_NOFILE, &files));
	lap_ms();
	for (unsigned int i = 0; i < ends; i += 2) {
		fds[i] = OK(open_client(at, SDP_POLICY_SDP, PATH_BCOPY));
		fds[i + 1] = OK(accept(listener, NULL, NULL));
	}
	printf("open_ms: %ld\n", lap_ms());

	for (unsigned int i = 0; i < ends; i++) {
		send_data(fds[i], i, MESSAGE);
		recv_data(fds[i ^ 1], i, MESSAGE);
	}
	printf("exchange_ms: %ld\n", lap_ms());
	printf("memory_kib: %ld\n", before - free_kib());

	for (unsigned int i = 0; i < ends; i += 2) {
		OK(close(fds[i]));
		recv_eof(fds[i + 1]);
		OK(close(fds[i + 1]));
	}
	printf("close_ms: %ld\nbytes: %u\n", lap_ms(), ends * MESSAGE);
}
