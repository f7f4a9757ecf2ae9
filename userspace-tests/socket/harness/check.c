// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <execinfo.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#include "harness.h"

#define MAX_FRAMES	16
#define PAUSE_US	2000

/* Most checks are in helpers, whose own line says little. */
static void __attribute__((noinline)) print_callers(void)
{
	char *argv[MAX_FRAMES + 4] = { "addr2line", "-sfpie" };
	void *frames[MAX_FRAMES];
	int count = backtrace(frames, MAX_FRAMES);
	int argc = 2;
	pid_t pid;

	if (asprintf(&argv[argc++], "/proc/%d/exe", getpid()) < 0)
		return;
	/* Leave out this file, the entry point and the libraries. */
	for (int i = 2; i < count - 1; i++) {
		const char *call = (const char *)frames[i] - 1;
		Dl_info library;

		if (dladdr(call, &library) && strstr(library.dli_fname, ".so"))
			continue;
		if (asprintf(&argv[argc++], "%p", call) < 0)
			return;
	}
	if (!posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ))
		waitpid(pid, NULL, 0);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	va_list args;

	dprintf(STDERR_FILENO, "%s:%d: ", file, line);
	va_start(args, format);
	vdprintf(STDERR_FILENO, format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "\n");
	print_callers();
	_exit(EXIT_FAILURE);
}

void fail_call(const char *file, int line, const char *call, long result,
	       int expected_errno)
{
	fail_at(file, line, "%s gave %ld (%s), expected %s", call, result,
		result < 0 ? strerrorname_np(errno) : "success",
		expected_errno ? strerrorname_np(expected_errno) : "success");
}

long now_ms(void)
{
	struct timespec now;

	OK(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool pause_before(long deadline)
{
	usleep(PAUSE_US);
	return now_ms() < deadline;
}
