// SPDX-License-Identifier: GPL-2.0
/* One connection from listen() to close(), any step of which may fail. */
#include <stdio.h>

#include "checked.h"

static atomic_long outcomes[OUTCOMES];
static atomic_size_t checked, on_path[PATHS];
static atomic_long injected;

void print_tally(void)
{
	static const char *const names[] = { "intact", "broken", "refused" };

	for (int i = 0; i < OUTCOMES; i++)
		printf("%s: %ld\n", names[i], (long)outcomes[i]);
	for (int i = 0; i < PATHS; i++)
		printf("%s: %zu\n", path_names[i], (size_t)on_path[i]);
	printf("bytes: %zu\ninjected: %ld\n", (size_t)checked, (long)injected);
}

/* Returns what disarm() needs. */
static int arm(const struct round *round, enum stage stage)
{
	char text[16];
	int fd;

	if (round->failing != stage)
		return -1;
	fd = OK(open("/proc/thread-self/fail-nth", O_RDWR));
	OK(write(fd, text, snprintf(text, sizeof(text), "%d", round->nth)));
	return fd;
}

static void disarm(struct round *round, int fd)
{
	char left;

	if (fd < 0)
		return;
	/* The failure may still hit these two calls, and so be used up. */
	round->injected = pread(fd, &left, 1, 0) == 1 && left == '0';
	injected += round->injected;
	if (write(fd, "0", 1) < 0)
		CHECK_EQ(errno, EFAULT);
	OK(close(fd));
}

void init_round(struct round *round, enum path path, unsigned int seed)
{
	init_end(&round->sender, path, true, seed);
	init_end(&round->receiver, path, false, seed);
	round->listener = -1;
	round->injected = false;
}

bool connect_round(struct round *round)
{
	struct address at = options.address;
	enum path path = round->sender.path;

	round->listener = open_listener(&at, round->server_policy, path);
	if (round->listener >= 0)
		round->sender.fd = open_client(at, round->client_policy, path);
	return round->sender.fd >= 0;
}

/* A child that is lost before accept() shows as an error at the client. */
bool accept_round(struct round *round)
{
	struct pollfd fds[] = {
		{ .fd = round->listener, .events = POLLIN },
		{ .fd = round->sender.fd, .events = POLLIN },
	};

	set_nonblocking(round->listener, true);
	while (poll(fds, 2, round->sender.fd < 0 ? 0 : -1) < 0)
		;
	if (fds[0].revents & POLLIN)
		round->receiver.fd = accept(round->listener, NULL, NULL);
	return round->receiver.fd >= 0;
}

/* Closes what is still open, and holds the receiver's view to the sender's. */
enum outcome end_round(struct round *round)
{
	struct end *sender = &round->sender, *receiver = &round->receiver;
	enum outcome outcome = OUTCOME_BROKEN;

	if (round->listener >= 0)
		OK(close(round->listener));
	close_end(sender);
	close_end(receiver);

	if (receiver->eof && receiver->bytes < sender->bytes)
		FAIL("%s: a clean end of file after %zu of %zu bytes",
		     path_names[sender->path], (size_t)receiver->bytes,
		     (size_t)sender->bytes);
	if (!receiver->ended)
		outcome = OUTCOME_REFUSED;
	else if (receiver->bytes == receiver->limit ||
		 (receiver->eof && receiver->bytes == sender->limit))
		outcome = OUTCOME_INTACT;

	outcomes[outcome]++;
	checked += receiver->bytes;
	on_path[receiver->path] += receiver->on_path;
	return outcome;
}

static void *run_sender(void *argument)
{
	struct round *round = argument;
	int armed = arm(round, STAGE_SEND);

	run_end(&round->sender);
	disarm(round, armed);
	return NULL;
}

enum outcome play_round(struct round *round)
{
	int armed = arm(round, STAGE_SETUP);
	bool connected = connect_round(round) && accept_round(round);
	pthread_t sender;

	disarm(round, armed);
	if (connected) {
		sender = spawn(run_sender, round);
		armed = arm(round, STAGE_RECEIVE);
		run_end(&round->receiver);
		disarm(round, armed);
		join_thread(sender);
	}
	return end_round(round);
}
