// SPDX-License-Identifier: GPL-2.0
/*
 * The plain TCP sockets of programs that run under libsdp. The module knows
 * nothing of them, so their reasons come from their processes.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "../program.h"
#include "sockets.h"

#define LIBRARY "libsdp.so"

enum reach {
	OUTSIDE,	/* it was not started with libsdp */
	UNREACHED,	/* it was, but its calls go round it */
	REACHED,
};

struct processes {
	struct process {
		pid_t pid;
		enum reach reach;
	} *known;
	size_t count;
};

static struct text process_file(pid_t pid, const char *name)
{
	return host_path(text_format("/proc/%d/%s", pid, name).s);
}

/* Whether a record of a process's file begins with @start and holds @part. */
static bool has_record(pid_t pid, const char *name, int separator,
		       const char *start, const char *part)
{
	FILE *file = fopen(process_file(pid, name).s, "re");
	char *record = NULL;
	bool found = false;
	size_t size;

	if (!file)
		return false;
	while (!found && getdelim(&record, &size, separator, file) > 0)
		found = text_starts_with(record, start) && strstr(record, part);
	free(record);
	fclose(file);
	return found;
}

/* Many servers write their title over their environment. */
static enum reach find_reach(pid_t pid)
{
	bool loaded = has_record(pid, "maps", '\n', "", "/" LIBRARY);

	if (!loaded && !has_record(pid, "environ", 0, "LD_PRELOAD=", LIBRARY))
		return OUTSIDE;
	if (has_record(pid, "status", '\n', "Seccomp:", "2"))
		return REACHED;
	if (!loaded ||
	    program_classify(process_file(pid, "exe").s).kind == PROGRAM_DIRECT)
		return UNREACHED;
	return REACHED;
}

static enum reach reach_of(struct processes *processes, pid_t pid)
{
	struct process *process;

	for (size_t i = 0; i < processes->count; i++)
		if (processes->known[i].pid == pid)
			return processes->known[i].reach;

	process = APPEND(processes->known, processes->count);
	*process = (struct process){ pid, find_reach(pid) };
	return process->reach;
}

static bool is_multipath(const struct owner *owner)
{
	struct text fd = text_format("fd/%d", owner->fd);
	char protocol[32] = "";

	getxattr(process_file(owner->pid, fd.s).s, "system.sockprotoname",
		 protocol, sizeof(protocol) - 1);
	return text_starts_with(protocol, "MPTCP");
}

/* Returns NULL if no holder of the socket runs under libsdp. */
static const char *find_reason(struct processes *processes,
			       const struct socket_row *row)
{
	for (size_t i = 0; i < row->nr_owners; i++) {
		enum reach reach = reach_of(processes, row->owners[i].pid);

		if (reach == UNREACHED)
			return "unreached";
		if (reach == REACHED)
			return is_multipath(&row->owners[i]) ? "mptcp" :
							       "plain";
	}
	return NULL;
}

static int by_value(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* TCP's table has SDP's sockets too. This takes their owners away. */
static void disown_sdp(struct socket_list *list, size_t nr_tcp)
{
	uint64_t *inodes = NULL;
	size_t count = 0;

	for (size_t i = nr_tcp; i < list->count; i++)
		*APPEND(inodes, count) = list->rows[i].inode;
	if (!count)
		return;
	qsort(inodes, count, sizeof(*inodes), by_value);
	for (size_t i = 0; i < nr_tcp; i++)
		if (bsearch(&list->rows[i].inode, inodes, count,
			    sizeof(*inodes), by_value))
			list->rows[i].nr_owners = 0;
	free(inodes);
}

/* Reads SDP's sockets and these, with their owners. */
void sockets_read_with_plain(struct socket_list *list)
{
	struct processes processes = { 0 };
	size_t nr_tcp, kept = 0;

	/* In this order, a new SDP socket cannot be taken for a plain one. */
	sockets_read_tcp(list);
	nr_tcp = list->count;
	sockets_read_sdp(list);
	sockets_find_owners(list);
	disown_sdp(list, nr_tcp);

	for (size_t i = 0; i < list->count; i++) {
		struct socket_row *row = &list->rows[i];

		if (i < nr_tcp) {
			const char *reason = find_reason(&processes, row);

			if (!reason) {
				free(row->owners);
				continue;
			}
			strcpy(row->transport, "tcp");
			snprintf(row->fallback, sizeof(row->fallback), "%s",
				 reason);
		}
		list->rows[kept++] = *row;
	}
	list->count = kept;
	free(processes.known);
}
