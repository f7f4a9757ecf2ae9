// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the processes that have SDP sockets, in all network namespaces.
 *
 * A namespace's table names most of its sockets at one reading. Any other
 * socket is judged by its fdinfo.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "module.h"

#define SOCKET_LINK	"socket:["
#define SDP_LINE	"\nsdp_policy:"

/* Of /proc/net/sdp. */
enum column { INODE = 4, QUEUES, STATE, POLICY, COLUMNS };
#define LISTENING	"0A"

struct inodes {
	uint64_t *numbers;
	size_t count;
};

static int by_number(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* Sorts those from index @from on, and drops their repeats. */
static void inodes_settle(struct inodes *set, size_t from)
{
	size_t kept = from + 1;

	if (set->count <= from)
		return;
	qsort(set->numbers + from, set->count - from, sizeof(*set->numbers),
	      by_number);
	for (size_t i = kept; i < set->count; i++)
		if (set->numbers[i] != set->numbers[kept - 1])
			set->numbers[kept++] = set->numbers[i];
	set->count = kept;
}

static bool inodes_have(const struct inodes *set, uint64_t inode)
{
	return set->count && bsearch(&inode, set->numbers, set->count,
				     sizeof(inode), by_number);
}

/* Returns false, with an empty @text, unless some could be read. */
static bool read_whole(int folder, const char *name, char *text, size_t size)
{
	int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[length > 0 ? length : 0] = '\0';
	if (fd >= 0)
		close(fd);
	return length > 0;
}

static void read_table(struct holders *holders, struct inodes *listed,
		       const char *process)
{
	FILE *file = fopen(host_path(text_format("/proc/%s/net/sdp",
						 process).s).s, "re");
	char *line = NULL;
	size_t size;

	if (!file)
		return;
	while (getline(&line, &size, file) > 0) {
		char *fields[COLUMNS], *rest = line;

		for (int i = 0; i < COLUMNS; i++)
			fields[i] = strtok_r(rest, "\n ", &rest) ?: "";
		*APPEND(listed->numbers, listed->count) =
			strtoull(fields[INODE], NULL, 10);
		if (!strcmp(fields[STATE], LISTENING) &&
		    strcmp(fields[POLICY], "tcp") != 0)
			holders->unaccepted +=
				strtoul(fields[QUEUES], NULL, 16);
	}
	free(line);
	fclose(file);
}

/* Reads the table of the process's namespace, unless it is among @seen. */
static void read_namespace(struct holders *holders, struct inodes *seen,
			   struct inodes *listed, const char *process)
{
	struct text link = host_link(text_format("/proc/%s", process).s,
				     "ns/net");
	uint64_t inode = strtoull(link.s + strcspn(link.s, "0123456789"), NULL,
				  10);

	if (!inode || inodes_have(seen, inode))
		return;
	*APPEND(seen->numbers, seen->count) = inode;
	inodes_settle(seen, 0);
	read_table(holders, listed, process);
}

/* The innermost service or scope of a process, by the text of its cgroups. */
static struct text unit_of(char *cgroups)
{
	struct text unit = { "" };
	const char *part;

	while ((part = strtok_r(cgroups, "/\n", &cgroups))) {
		const char *kind = strrchr(part, '.') ?: "";

		if (!strcmp(kind, ".service") || !strcmp(kind, ".scope"))
			unit = text_format("%s", part);
	}
	return unit;
}

static void describe(struct holder *holder, int fds)
{
	char cgroups[4096];

	/* Only the last line break is the kernel's. */
	if (read_whole(fds, "../comm", holder->name, sizeof(holder->name)))
		holder->name[strlen(holder->name) - 1] = '\0';
	read_whole(fds, "../cgroup", cgroups, sizeof(cgroups));
	holder->unit = unit_of(cgroups);
}

/* Returns the inode of the descriptor's socket if that is SDP's, or else 0. */
static uint64_t sdp_inode(const struct inodes *listed, DIR *fds, const char *fd)
{
	char link[32] = "", info[512];
	uint64_t inode;

	if (readlinkat(dirfd(fds), fd, link, sizeof(link) - 1) <= 0 ||
	    !text_starts_with(link, SOCKET_LINK))
		return 0;
	inode = strtoull(link + strlen(SOCKET_LINK), NULL, 10);
	if (inodes_have(listed, inode))
		return inode;
	read_whole(dirfd(fds), text_format("../fdinfo/%s", fd).s, info,
		   sizeof(info));
	return strstr(info, SDP_LINE) ? inode : 0;
}

static void scan(struct holders *holders, const struct inodes *listed,
		 struct inodes *held, const char *process)
{
	DIR *fds = opendir(host_path(text_format("/proc/%s/fd", process).s).s);
	size_t first = held->count;
	const struct dirent *fd;

	if (!fds) {
		holders->hidden |= errno == EACCES;
		return;
	}
	while ((fd = readdir(fds))) {
		uint64_t inode = sdp_inode(listed, fds, fd->d_name);

		if (inode)
			*APPEND(held->numbers, held->count) = inode;
	}
	inodes_settle(held, first);
	if (held->count > first) {
		struct holder *holder = APPEND(holders->processes,
					       holders->count);

		holder->pid = (pid_t)strtol(process, NULL, 10);
		holder->sockets = held->count - first;
		describe(holder, dirfd(fds));
	}
	closedir(fds);
}

static int is_process(const struct dirent *entry)
{
	return strtol(entry->d_name, NULL, 10) > 0;
}

/* The caller frees the list of processes, which is in the order of pids. */
void holders_find(struct holders *holders)
{
	struct inodes namespaces = { 0 }, listed = { 0 }, held = { 0 };
	struct dirent **names = NULL;
	int count = scandir(host_path("/proc").s, &names, is_process,
			    versionsort);

	*holders = (struct holders){ 0 };
	for (int i = 0; i < count; i++)
		read_namespace(holders, &namespaces, &listed, names[i]->d_name);
	inodes_settle(&listed, 0);
	for (int i = 0; i < count; i++) {
		scan(holders, &listed, &held, names[i]->d_name);
		free(names[i]);
	}
	inodes_settle(&held, 0);
	holders->sockets = held.count;

	free(names);
	free(namespaces.numbers);
	free(listed.numbers);
	free(held.numbers);
}
