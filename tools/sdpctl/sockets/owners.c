// SPDX-License-Identifier: GPL-2.0
/* Finds who holds each socket, in one pass over all descriptors. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "sockets.h"

#define SOCKET_LINK "socket:["

/* A socket can have two rows: one from SDP's table, and one from TCP's. */
struct index {
	struct socket_list *list;
	struct entry {
		uint64_t inode;
		struct socket_row *row;
	} *entries;
	size_t count;
};

static int by_inode(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->inode > b->inode) - (a->inode < b->inode);
}

/* Not by lines: a name may have line breaks of its own. */
static struct process *add_process(struct socket_list *list, pid_t pid)
{
	struct text path = host_path(text_format("/proc/%d/comm", pid).s);
	struct process *process = must(malloc(sizeof(*process)));
	int fd = open(path.s, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	*process = (struct process){ .next = list->processes, .pid = pid };
	list->processes = process;
	if (fd < 0)
		return process;
	length = read(fd, process->name, sizeof(process->name));
	process->name[length > 0 ? length - 1 : 0] = '\0';
	close(fd);
	return process;
}

static void add_owner(const struct index *index, uint64_t inode, pid_t pid,
		      struct owner *owner)
{
	const struct entry key = { .inode = inode };
	const struct entry *entry = bsearch(&key, index->entries, index->count,
					    sizeof(key), by_inode);

	if (!entry)
		return;
	if (!owner->process)
		owner->process = add_process(index->list, pid);
	while (entry > index->entries && entry[-1].inode == inode)
		entry--;
	for (; entry < index->entries + index->count && entry->inode == inode;
	     entry++) {
		struct socket_row *row = entry->row;

		if (!row->nr_owners ||
		    row->owners[row->nr_owners - 1].process != owner->process)
			*APPEND(row->owners, row->nr_owners) = *owner;
	}
}

/* The process may be gone, or somebody else's. */
static void scan_process(const struct index *index, pid_t pid)
{
	DIR *fds = opendir(host_path(text_format("/proc/%d/fd", pid).s).s);
	struct owner owner = { 0 };
	const struct dirent *fd;

	if (!fds)
		return;
	while ((fd = readdir(fds))) {
		char link[32] = "";
		const char *inode = link + strlen(SOCKET_LINK);

		owner.fd = (int)strtol(fd->d_name, NULL, 10);
		if (readlinkat(dirfd(fds), fd->d_name, link,
			       sizeof(link) - 1) > 0 &&
		    text_starts_with(link, SOCKET_LINK))
			add_owner(index, strtoull(inode, NULL, 10), pid,
				  &owner);
	}
	closedir(fds);
}

/* systemd keeps the sockets it gives to services, and does not use them. */
static void put_init_last(struct socket_row *row)
{
	struct owner init;

	if (!row->nr_owners || row->owners->process->pid != 1)
		return;
	init = *row->owners;
	memmove(row->owners, row->owners + 1,
		(row->nr_owners - 1) * sizeof(init));
	row->owners[row->nr_owners - 1] = init;
}

void sockets_find_owners(struct socket_list *list)
{
	struct index index = { .list = list };
	uid_t self = geteuid();
	struct dirent **names;
	int count;

	for (size_t i = 0; i < list->count; i++)
		if (list->rows[i].inode)
			*APPEND(index.entries, index.count) = (struct entry){
				list->rows[i].inode, &list->rows[i]
			};
	if (!index.count)
		return;
	qsort(index.entries, index.count, sizeof(*index.entries), by_inode);

	count = scandir(host_path("/proc").s, &names, NULL, versionsort);
	for (int i = 0; i < count; i++) {
		pid_t pid = (pid_t)strtol(names[i]->d_name, NULL, 10);

		if (pid > 0)
			scan_process(&index, pid);
		free(names[i]);
	}
	if (count >= 0)
		free(names);
	for (size_t i = 0; i < index.count; i++) {
		struct socket_row *row = index.entries[i].row;

		put_init_last(row);
		list->owners_hidden |= self && row->uid != self &&
				       sockets_is_sdp(row) && !row->nr_owners;
	}
	free(index.entries);
}
