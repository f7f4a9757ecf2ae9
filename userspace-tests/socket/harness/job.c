// SPDX-License-Identifier: GPL-2.0
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "harness.h"

static atomic_int caught[NSIG];

static void *job_thread(void *arg)
{
	struct job *job = arg;

	job->tid = gettid();
	job->result = job->run(job);
	job->error = errno;
	job->done = true;
	return NULL;
}

struct job *start_job(struct job *job)
{
	CHECK_EQ(pthread_create(&job->thread, NULL, job_thread, job), 0);
	return job;
}

long finish(struct job *job)
{
	CHECK_EQ(pthread_join(job->thread, NULL), 0);
	errno = job->error;
	return job->result;
}

static bool asleep(pid_t pid)
{
	char path[32], stat[128];
	ssize_t len;
	int fd;

	OK(snprintf(path, sizeof(path), "/proc/%d/stat", pid));
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return false;
	len = read(fd, stat, sizeof(stat));
	OK(close(fd));
	return len > 0 && memmem(stat, len, ") S ", 4);
}

void wait_asleep(pid_t pid)
{
	WAIT_UNTIL(asleep(pid));
}

void wait_blocked(const struct job *job)
{
	WAIT_UNTIL(job->done || (job->tid && asleep(job->tid)));
	if (job->done)
		FAIL("the call did not block, and gave %ld (last errno %s)",
		     job->result, strerror(job->error));
}

long interrupt(struct job *job)
{
	catch_signal(SIGUSR1, 0);
	wait_blocked(job);
	CHECK_EQ(pthread_kill(job->thread, SIGUSR1), 0);
	return finish(job);
}

long call_send(const struct job *job)
{
	return send(job->fd, job->buf, job->len, job->flags | MSG_NOSIGNAL);
}

long call_recv(const struct job *job)
{
	return recv(job->fd, job->buf, job->len, job->flags);
}

long call_accept(const struct job *job)
{
	return accept(job->fd, NULL, NULL);
}

long sender(const struct job *job)
{
	send_data(job->fd, job->pos, job->len);
	return 0;
}

long receiver(const struct job *job)
{
	recv_data(job->fd, job->pos, job->len);
	return 0;
}

long eof_receiver(const struct job *job)
{
	return (long)recv_until_eof(job->fd, job->pos);
}

static void count_signal(int signo)
{
	caught[signo]++;
}

void catch_signal(int signo, int flags)
{
	struct sigaction action = {
		.sa_handler = count_signal,
		.sa_flags = flags,
	};

	OK(sigaction(signo, &action, NULL));
}

int signals_caught(int signo)
{
	return caught[signo];
}

static int wait_status(pid_t pid)
{
	int status;

	OK(waitpid(pid, &status, 0));
	return status;
}

void wait_child(pid_t pid)
{
	CHECK_EQ(wait_status(pid), 0);
}

void kill_child(pid_t pid)
{
	OK(kill(pid, SIGKILL));
	CHECK_EQ(wait_status(pid), W_EXITCODE(0, SIGKILL));
}

void drop_root(void)
{
	OK(setgid(NOBODY));
	OK(setuid(NOBODY));
	/* Or /proc/self would stay root's. */
	OK(prctl(PR_SET_DUMPABLE, 1));
}

void drop_root_with_memlock(size_t limit)
{
	struct rlimit rlimit = { limit, limit };

	OK(setrlimit(RLIMIT_MEMLOCK, &rlimit));
	drop_root();
}

void enter_new_netns(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	OK(unshare(CLONE_NEWNET));
	fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	OK(ioctl(fd, SIOCSIFFLAGS, &request));
	OK(close(fd));
}
