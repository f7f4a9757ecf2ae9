// SPDX-License-Identifier: GPL-2.0
/*
 * The plain TCP sockets of programs that run under libsdp. The module knows
 * nothing of them, so their reasons come from their processes.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "../common/host.h"
#include "../program.h"
#include "selection.h"

#define LIBRARY "libsdp.so"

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

static bool is_multipath(const struct owner *owner)
{
	struct text fd = text_format("fd/%d", owner->fd);
	char protocol[32] = "";

	getxattr(process_file(owner->process->pid, fd.s).s,
		 "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return text_starts_with(protocol, "MPTCP");
}

/* Returns NULL if no holder of the socket runs under libsdp. */
static const char *find_reason(const struct socket_row *row)
{
	for (size_t i = 0; i < row->nr_owners; i++) {
		struct process *process = row->owners[i].process;

		if (process->reach == REACH_UNKNOWN)
			process->reach = find_reach(process->pid);
		if (process->reach == UNREACHED)
			return "unreached";
		if (process->reach == REACHED)
			return is_multipath(&row->owners[i]) ? "mptcp" :
							       "plain";
	}
	return NULL;
}

static bool explain(struct socket_row *row, const void *selection)
{
	if (!selection_fits_owners(row, selection))
		return false;
	if (sockets_is_sdp(row))
		return true;
	row->transport = "tcp";
	row->fallback = find_reason(row);
	return row->fallback;
}

/* Keeps those of SDP's sockets and of these that fit, with their owners. */
void sockets_select(struct socket_list *list, const struct selection *selection)
{
	sockets_keep(list, selection_fits, selection);
	sockets_find_owners(list);
	sockets_keep(list, explain, selection);
}
