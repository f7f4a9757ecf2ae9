// SPDX-License-Identifier: GPL-2.0
/*
 * What idle connections cost the client's machine as a whole, so that the
 * device's and the kernel threads' parts count too. The machine is watched
 * without the connections and then with them.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

/* A probe follows the last message, and TIME_WAIT earlier connections. */
#define SETTLING_SECONDS	50

struct cost {
	long long free_bytes;
	long long wakeups;
	long long cpu_ns;
};

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		errx(1, "out of memory");
	return memory;
}

/* Add up word number @index of the lines whose first starts with @key. */
static long long sum_words(const char *path, const char *key, int index)
{
	FILE *file = fopen(path, "r");
	long long sum = 0;
	char *line = NULL;
	size_t room;

	if (!file)
		err(1, "%s", path);
	while (getline(&line, &room, file) > 0) {
		char *word = line + strspn(line, " ");

		if (strncmp(word, key, strlen(key)) != 0)
			continue;
		for (int i = 0; i < index; i++) {
			word += strcspn(word, " ");
			word += strspn(word, " ");
		}
		sum += strtoll(word, NULL, 10);
	}
	free(line);
	fclose(file);
	return sum;
}

/* MemFree leaves out the per-CPU lists, which can hold many megabytes. */
static long long free_bytes(void)
{
	return (sum_words("/proc/zoneinfo", "pages free", 2) +
		sum_words("/proc/zoneinfo", "count:", 1)) * getpagesize();
}

static long long wakeups(void)
{
	return sum_words("/proc/stat", "intr", 1) +
	       sum_words("/proc/stat", "ctxt", 1);
}

static long long cpu_ns(void)
{
	return sum_words("/proc/schedstat", "cpu", 7);
}

static struct cost watch(double seconds)
{
	struct cost cost;

	traffic_sleep(SETTLING_SECONDS);
	cost.wakeups = -wakeups();
	cost.cpu_ns = -cpu_ns();
	traffic_sleep(seconds);
	cost.wakeups += wakeups();
	cost.cpu_ns += cpu_ns();
	cost.free_bytes = free_bytes();
	return cost;
}

void idle_client(const struct traffic_run *run)
{
	int *fds = allocate(run->connections, sizeof(*fds));
	char *message = allocate(run->size, 1);
	struct cost without, with;

	without = watch(run->seconds);
	for (int i = 0; i < run->connections; i++) {
		fds[i] = check(traffic_connect(run), "connect");
		check(traffic_send(run, fds[i], message, run->size), "send");
		check(traffic_receive(run, fds[i], message, run->size), "recv");
	}
	with = watch(run->seconds);
	printf("{\"memory\": %lld, \"wakeups\": %lld, \"cpu_ns\": %lld, ",
	       without.free_bytes - with.free_bytes,
	       with.wakeups - without.wakeups, with.cpu_ns - without.cpu_ns);
	printf("\"bytes\": %zu}\n", run->connections * run->size);

	for (int i = 0; i < run->connections; i++)
		traffic_close(run, fds[i]);
	free(message);
	free(fds);
}

void idle_server(const struct traffic_run *run, int listener)
{
	int *fds = allocate(run->connections, sizeof(*fds));
	char *message = allocate(run->size, 1);

	for (int i = 0; i < run->connections; i++) {
		fds[i] = check(traffic_accept(run, listener), "accept");
		check(traffic_receive(run, fds[i], message, run->size), "recv");
		check(traffic_send(run, fds[i], message, run->size), "send");
	}
	for (int i = 0; i < run->connections; i++) {
		check(traffic_await_close(run, fds[i]), "close");
		traffic_close(run, fds[i]);
	}
	free(message);
	free(fds);
}
