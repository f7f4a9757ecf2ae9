/* SPDX-License-Identifier: GPL-2.0 */
/* Threads, signals and processes, for calls that block. */
#ifndef JOB_H
#define JOB_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#define NOBODY		65534

/* A function running in its own thread, and its arguments. */
struct job {
	long (*run)(const struct job *job);
	int fd;
	int flags;
	char *buf;
	size_t pos;
	size_t len;
	const void *data;

	pthread_t thread;
	atomic_int tid;
	atomic_bool done;
	long result;
	int error;
};

#define START(...)	start_job(&(struct job){ .run = __VA_ARGS__ })

struct job *start_job(struct job *job);
/* Returns the job's result, with its errno. */
long finish(struct job *job);
void wait_blocked(const struct job *job);
/* Signals the job once it has blocked, then does as finish(). */
long interrupt(struct job *job);

/* Jobs of one system call, on @fd, @buf, @len and @flags. */
long call_send(const struct job *job);
long call_recv(const struct job *job);
long call_accept(const struct job *job);
/* Jobs that move all @len bytes from @pos on; recv_until_eof() for the last. */
long sender(const struct job *job);
long receiver(const struct job *job);
long eof_receiver(const struct job *job);

/* Handles @signo by counting it. */
void catch_signal(int signo, int flags);
int signals_caught(int signo);

/* A child ends by _exit(), or by failing a check. */
void wait_child(pid_t pid);
void kill_child(pid_t pid);
void wait_asleep(pid_t pid);

void drop_root(void);
void drop_root_with_memlock(size_t limit);
/* Moves to a new network namespace, which has only loopback. */
void enter_new_netns(void);

#endif /* JOB_H */
