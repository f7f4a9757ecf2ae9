// SPDX-License-Identifier: GPL-2.0
/* Time, in seconds. */
#include <errno.h>
#include <time.h>

#include "traffic.h"

double traffic_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

void traffic_sleep(double seconds)
{
	struct timespec time = { .tv_sec = seconds };

	time.tv_nsec = (seconds - time.tv_sec) * 1e9;
	TEMP_FAILURE_RETRY(nanosleep(&time, &time));
}
