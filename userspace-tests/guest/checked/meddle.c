// SPDX-License-Identifier: GPL-2.0
/* A second thread that pulls things from under a data call. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "checked.h"

struct meddler {
	struct end *end;
	int syscall_fd;
	atomic_bool returned;
};

/* Unlike munmap(), this lets nothing else move to the address. */
static void replace_buffer(struct end *end, int protection)
{
	CHECK_EQ(mmap(end->buffer, CALL_ROOM, protection,
		      MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		 end->buffer);
}

/* The child's writes must not reach the peer, nor the peer's the child. */
static void fork_and_scribble(struct end *end)
{
	pid_t child = OK(fork());

	if (!child) {
		memset(end->buffer, 0, CALL_ROOM);
		sleep_ms(QUIET_MS);
		check_zeroed(end->buffer, CALL_ROOM);
		_exit(0);
	}
	wait_child(child);
}

/* The file names the call that a thread sleeps in, or else says "running". */
static bool is_blocked(const struct meddler *meddler)
{
	char text[16] = "";

	OK(pread(meddler->syscall_fd, text, sizeof(text) - 1, 0));
	return strtol(text, NULL, 10) ==
	       (meddler->end->sends ? SYS_sendto : SYS_recvfrom);
}

static void *meddle(void *argument)
{
	struct meddler *meddler = argument;
	struct end *end = meddler->end;

	while (!is_blocked(meddler)) {
		if (meddler->returned)
			return NULL;
		sleep_ms(1);
	}
	if (options.meddling == MEDDLE_UNMAP)
		replace_buffer(end, PROT_NONE);
	else if (options.meddling == MEDDLE_FORK)
		fork_and_scribble(end);
	else
		close_end(end);
	end->meddled++;
	return NULL;
}

/* Meddles once the call sleeps, which under ZCopy it does with pages pinned. */
ssize_t meddled_call(struct end *end, char *at, size_t len)
{
	struct meddler meddler = {
		.end = end,
		.syscall_fd = OK(open("/proc/thread-self/syscall", O_RDONLY)),
	};
	unsigned int before = end->meddled;
	pthread_t thread = spawn(meddle, &meddler);
	ssize_t moved = plain_call(end, at, len);
	int error = errno;

	meddler.returned = true;
	join_thread(thread);
	OK(close(meddler.syscall_fd));
	end->unmapped = options.meddling == MEDDLE_UNMAP &&
			end->meddled != before;
	if (end->unmapped)
		replace_buffer(end, PROT_READ | PROT_WRITE);
	errno = error;
	return moved;
}
