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
static void read_name(struct owner *owner)
{
	struct text path = host_path(text_format("/proc/%d/comm",
						 owner->pid).s);
	int fd = open(path.s, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0)
		return;
	length = read(fd, owner->name, sizeof(owner->name));
	owner->name[length > 0 ? length - 1 : 0] = '\0';
	close(fd);
}

static void add_owner(const struct index *index, uint64_t inode,
		      struct owner *owner)
{
	const struct entry key = { .inode = inode };
	const struct entry *entry = bsearch(&key, index->entries, index->count,
					    sizeof(key), by_inode);

	if (!entry)
		return;
	if (!*owner->name)
		read_name(owner);
	while (entry > index->entries && entry[-1].inode == inode)
		entry--;
	for (; entry < index->entries + index->count && entry->inode == inode;
	     entry++) {
		struct socket_row *row = entry->row;

		if (!row->nr_owners ||
		    row->owners[row->nr_owners - 1].pid != owner->pid)
			*APPEND(row->owners, row->nr_owners) = *owner;
	}
}

/* The process may be gone, or somebody else's. */
static void scan_process(const struct index *index, pid_t pid)
{
	DIR *fds = opendir(host_path(text_format("/proc/%d/fd", pid).s).s);
	struct owner owner = { .pid = pid };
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
			add_owner(index, strtoull(inode, NULL, 10), &owner);
	}
	closedir(fds);
}

void sockets_find_owners(struct socket_list *list)
{
	struct index index = { 0 };
	struct dirent **names;
	int count;

	for (size_t i = 0; i < list->count; i++)
		*APPEND(index.entries, index.count) =
			(struct entry){ list->rows[i].inode, &list->rows[i] };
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
	free(index.entries);
}
