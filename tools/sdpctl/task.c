// SPDX-License-Identifier: GPL-2.0
/* The supervisor's view into a thread that waits in a trapped call. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "task.h"

static ssize_t read_proc(const struct task *task, const char *name, void *buf,
			 size_t len, off_t offset)
{
	int fd = openat(task->proc_dir, name, O_RDONLY);
	ssize_t got;

	if (fd < 0)
		return -1;
	got = pread(fd, buf, len, offset);
	close(fd);
	return got;
}

static void read_program(struct task *task)
{
	char argv0[PATH_MAX] = "";

	read_proc(task, "cmdline", argv0, sizeof(argv0) - 1, 0);
	snprintf(task->caller.program, sizeof(task->caller.program), "%.*s",
		 NAME_MAX, basename(argv0));
}

static pid_t read_process_id(const struct task *task, pid_t tid)
{
	static const char label[] = "\nTgid:";
	char status[256] = "";
	const char *field;

	read_proc(task, "status", status, sizeof(status) - 1, 0);
	field = strstr(status, label);
	return field ? (pid_t)strtol(field + strlen(label), NULL, 10) : tid;
}

/* What cannot be opened makes the functions that need it fail. */
void task_open(struct task *task, pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", tid);
	task->proc_dir = open(path, O_PATH | O_DIRECTORY);
	read_program(task);
	task->caller.pid = read_process_id(task, tid);

	task->pidfd = (int)syscall(SYS_pidfd_open, task->caller.pid, 0);
	if (task->pidfd < 0)
		task->pidfd = -errno;
	/* Held for this call alone, so a pipe still ends with its writers. */
	task->caller.stderr_fd = task_borrow_fd(task, STDERR_FILENO);
}

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

void task_close(struct task *task)
{
	close_if_open(task->caller.stderr_fd);
	close_if_open(task->pidfd);
	close_if_open(task->proc_dir);
}

bool task_shares_network(const struct task *task)
{
	struct stat ours, theirs;

	return !stat("/proc/self/ns/net", &ours) &&
	       !fstatat(task->proc_dir, "ns/net", &theirs, 0) &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* Returns a duplicate of the task's @fd, or -errno. */
int task_borrow_fd(const struct task *task, int fd)
{
	if (task->pidfd < 0)
		return task->pidfd;
	fd = (int)syscall(SYS_pidfd_getfd, task->pidfd, fd, 0);
	return fd < 0 ? -errno : fd;
}

bool task_read(const struct task *task, uint64_t address, void *buf,
	       size_t len)
{
	return read_proc(task, "mem", buf, len, (off_t)address) == (ssize_t)len;
}
