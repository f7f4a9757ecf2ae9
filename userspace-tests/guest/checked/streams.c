// SPDX-License-Identifier: GPL-2.0
/*
 * The commands send and receive: a stream of policy "sdp" for each path, and
 * one of policy "both", on ports in a row. They run in a child, so that the
 * parent can report on it after a kill.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "checked.h"

/* What a strict stream carries by its path before it counts as flowing. */
#define FLOWING		MAX_CALL
#define STREAMS		(PATHS + 1)
#define WATCH_MS	50

static struct end *ends;
static pid_t worker;

static void open_socket(int i, bool sends)
{
	struct address at = address(options.host, options.port + i);
	bool switches = i == PATHS;
	enum sdp_policy policy = switches ? SDP_POLICY_BOTH : SDP_POLICY_SDP;
	enum path path = switches ? options.seed % PATHS : (unsigned int)i;

	init_end(&ends[i], path, sends, options.seed + switches);
	ends[i].switches = switches;
	ends[i].fd = OK(sends ? open_client(at, policy, path) :
				open_listener(&at, policy, path));
}

static void open_sockets(bool sends)
{
	for (int i = 0; i < STREAMS; i++)
		open_socket(i, sends);
	if (sends)
		return;

	puts("listening");
	for (int i = 0; i < STREAMS; i++) {
		int listener = ends[i].fd;

		ends[i].fd = OK(accept(listener, NULL, NULL));
		OK(close(listener));
	}
}

static void *run_thread(void *end)
{
	run_end(end);
	return NULL;
}

static bool is_flowing(const struct end *end)
{
	return end->on_path >= (end->switches ? 1 : FLOWING) &&
	       end->meddled >= options.count;
}

/* Tells the test how things stand, and the senders when to rest or stop. */
static void watch(void)
{
	bool announced = false;
	int flowing, ended;

	do {
		sleep_ms(WATCH_MS);
		flowing = 0;
		ended = 0;
		for (struct end *end = ends; end < ends + STREAMS; end++) {
			flowing += is_flowing(end);
			ended += end->ended;
			if (!end->sends || end->limit != SIZE_MAX)
				continue;
			/* Past the call in progress, so that some is new. */
			if (finishing && options.meddling != MEDDLE_CLOSE)
				end->limit = end->bytes + MAX_CALL + FLOWING;
			end->resting = options.idle && is_flowing(end) &&
				       !finishing;
		}
		if (flowing == STREAMS && !announced)
			announced = puts("flowing") >= 0;
	} while (ended < STREAMS);
}

static void work(bool sends)
{
	pthread_t threads[STREAMS];

	open_sockets(sends);
	for (int i = 0; i < STREAMS; i++)
		threads[i] = spawn(run_thread, &ends[i]);
	watch();
	for (int i = 0; i < STREAMS; i++)
		join_thread(threads[i]);
}

static const char *ending(const struct end *end)
{
	if (!end->ended)
		return "killed";
	if (end->error)
		return strerrorname_np(end->error);
	return end->eof ? "eof" : "closed";
}

static void kill_worker(int signal __attribute__((unused)))
{
	kill(worker, SIGKILL);
}

static void supervise(bool sends)
{
	int status;

	ends = mmap(NULL, STREAMS * sizeof(*ends), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(ends != MAP_FAILED);
	signal(SIGTERM, SIG_IGN);
	worker = OK(fork());
	if (!worker) {
		work(sends);
		exit(0);
	}
	signal(SIGTERM, kill_worker);
	OK(waitpid(worker, &status, 0));
	CHECK(!status || WTERMSIG(status) == SIGKILL);

	for (const struct end *end = ends; end < ends + STREAMS; end++)
		printf("%s %s bytes=%zu on_path=%zu\n",
		       end->switches ? "both" : path_names[end->path],
		       ending(end), (size_t)end->bytes, (size_t)end->on_path);
}

void send_streams(void)
{
	supervise(true);
}

void receive_streams(void)
{
	supervise(false);
}
