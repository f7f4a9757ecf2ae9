// SPDX-License-Identifier: GPL-2.0
/*
 * Timed traffic, with a thread for each flow at each end.
 *
 * A run is a warm-up phase and a measured one. A phase starts and ends with
 * nothing in flight, so buffering gains a transport nothing. The first byte of
 * a message says whether it is the phase's last.
 */
#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "traffic.h"

#define PAGE_BYTES	4096
#define HUGE_PAGE_BYTES	(2 * 1024 * 1024)
#define FILL_STEP	0x9e3779b97f4a7c15

enum phase { WARM_UP, MEASURED, PHASES };

struct flow {
	struct end *end;
	const struct traffic_run *run;
	pthread_t thread;
	int fd;
	unsigned char *message;
	unsigned char *received;
	/* For a run's read_size. It starts with @held bytes of a message. */
	unsigned char *batch;
	size_t held;
	int phase;
	bool last;
	uint64_t messages[PHASES];
	/* The bytes that arrived while all flows were still competing. */
	uint64_t contested;
};

/* The client or the server. */
struct end {
	const struct traffic_run *run;
	int listener;			/* -1 at the client */
	struct flow *flows;
	int threads;
	pthread_mutex_t starting;	/* held until the barrier exists */
	pthread_barrier_t barrier;
	atomic_int phases_ended;
	atomic_int error;
};

static bool is_client(const struct end *end)
{
	return end->listener < 0;
}

static bool reconnects(const struct traffic_run *run)
{
	return run->pattern == TRAFFIC_CONNECT;
}

static int open_socket(struct flow *flow)
{
	flow->fd = is_client(flow->end) ? traffic_connect(flow->run) :
		   traffic_accept(flow->run, flow->end->listener);
	return flow->fd < 0 ? flow->fd : 0;
}

static void close_socket(struct flow *flow)
{
	if (flow->fd >= 0)
		traffic_close(flow->run, flow->fd);
	flow->fd = -1;
}

/* The first error counts, and ends all flows. */
static void note_error(struct end *end, int error)
{
	int none = 0;

	if (!error ||
	    !atomic_compare_exchange_strong(&end->error, &none, error))
		return;
	for (int i = 0; i < end->run->connections; i++)
		if (end->flows[i].fd >= 0)
			traffic_shutdown(end->run, end->flows[i].fd);
}

static bool phase_has_ended(const struct flow *flow)
{
	return flow->end->phases_ended > flow->phase;
}

static int send_message(struct flow *flow)
{
	flow->last = phase_has_ended(flow);
	flow->message[0] = flow->last;
	flow->messages[flow->phase]++;
	return traffic_send(flow->run, flow->fd, flow->message,
			    flow->run->size);
}

static ssize_t receive_some(struct flow *flow, void *data, size_t size)
{
	ssize_t got = traffic_receive_some(flow->run, flow->fd, data, size);

	if (got > 0 && !phase_has_ended(flow))
		flow->contested += got;
	return got;
}

static int receive_message(struct flow *flow)
{
	size_t size = flow->run->size;

	for (size_t done = 0; done < size;) {
		ssize_t got = receive_some(flow, flow->received + done,
					   size - done);

		if (got < 0)
			return got;
		done += got;
	}
	flow->last = flow->received[0];
	return 0;
}

/* Nothing follows a phase's last message, so only a read's last can be it. */
static int receive_batch(struct flow *flow)
{
	ssize_t got = receive_some(flow, flow->batch + flow->held,
				   flow->run->read_size);
	size_t size = flow->run->size, whole;

	if (got < 0)
		return got;
	flow->held += got;
	whole = flow->held - flow->held % size;
	if (!whole)
		return 0;
	memcpy(flow->received, flow->batch + whole - size, size);
	flow->held -= whole;
	memmove(flow->batch, flow->batch + whole, flow->held);
	flow->last = flow->received[0];
	return 0;
}

static int stream_out(struct flow *flow)
{
	int error = send_message(flow);
	uint64_t answer = 0;

	if (error || !flow->last)
		return error;
	error = traffic_receive(flow->run, flow->fd, &answer, sizeof(answer));
	flow->contested = be64toh(answer);
	return error;
}

static int stream_in(struct flow *flow)
{
	int error = flow->batch ? receive_batch(flow) : receive_message(flow);
	uint64_t answer;

	if (error || !flow->last)
		return error;
	flow->end->phases_ended = flow->phase + 1;
	answer = htobe64(flow->contested);
	return traffic_send(flow->run, flow->fd, &answer, sizeof(answer));
}

static int ping(struct flow *flow)
{
	return send_message(flow) ?: receive_message(flow);
}

static int pong(struct flow *flow)
{
	return receive_message(flow) ?:
	       traffic_send(flow->run, flow->fd, flow->received,
			    flow->run->size);
}

static int on_new_connection(struct flow *flow)
{
	int error = open_socket(flow);

	if (!error)
		error = is_client(flow->end) ? ping(flow) : pong(flow);
	close_socket(flow);
	return error;
}

/* What each end does for one message. */
static const struct {
	int (*client)(struct flow *flow);
	int (*server)(struct flow *flow);
} steps[] = {
	[TRAFFIC_STREAM]	= { stream_out, stream_in },
	[TRAFFIC_PINGPONG]	= { ping, pong },
	[TRAFFIC_CONNECT]	= { on_new_connection, on_new_connection },
};

static void repeat(struct flow *flow, int (*step)(struct flow *flow))
{
	int error = flow->end->error;

	flow->contested = 0;
	flow->last = false;
	while (!error && !flow->last)
		error = step(flow);
	note_error(flow->end, error);
}

static void *client_thread(void *argument)
{
	struct flow *flow = argument;
	struct end *end = flow->end;

	pthread_mutex_lock(&end->starting);
	pthread_mutex_unlock(&end->starting);
	for (; flow->phase < PHASES; flow->phase++) {
		pthread_barrier_wait(&end->barrier);
		repeat(flow, steps[flow->run->pattern].client);
		pthread_barrier_wait(&end->barrier);
	}
	return NULL;
}

static void *server_thread(void *argument)
{
	struct flow *flow = argument;

	for (; flow->phase < PHASES; flow->phase++)
		repeat(flow, steps[flow->run->pattern].server);
	/* Sleep until the client has read its clock. */
	if (flow->fd >= 0)
		note_error(flow->end, traffic_await_close(flow->run, flow->fd));
	return NULL;
}

/* Every page is touched, so that none is first touched while timed. */
static void *make_buffer(const struct traffic_run *run, size_t size,
			 uint64_t step)
{
	size_t page = run->huge_pages ? HUGE_PAGE_BYTES : PAGE_BYTES;
	size_t count = size / sizeof(uint64_t) + 1;
	size_t room = (size / page + 1) * page;
	uint64_t *words;

	if (posix_memalign((void **)&words, page, room))
		return NULL;
	/* This is only advice: the kernel's counters tell if it was taken. */
	if (run->huge_pages)
		madvise(words, room, MADV_HUGEPAGE);
	for (size_t i = 0; i < count; i++)
		words[i] = htole64((i + 1) * step);
	return words;
}

static int open_flow(struct flow *flow)
{
	const struct traffic_run *run = flow->run;

	flow->message = make_buffer(run, run->size, FILL_STEP);
	flow->received = make_buffer(run, run->size, 0);
	if (!flow->message || !flow->received)
		return -ENOMEM;
	if (run->read_size && !is_client(flow->end)) {
		flow->batch = make_buffer(run, run->size + run->read_size, 0);
		if (!flow->batch)
			return -ENOMEM;
	}
	return reconnects(run) ? 0 : open_socket(flow);
}

static int create_flows(struct end *end)
{
	const struct traffic_run *run = end->run;

	if (!run->size || run->connections < 1 ||
	    run->pattern > TRAFFIC_CONNECT ||
	    (reconnects(run) && run->connections > 1))
		return -EINVAL;
	end->flows = calloc(run->connections, sizeof(*end->flows));
	if (!end->flows)
		return -ENOMEM;
	for (int i = 0; i < run->connections; i++)
		end->flows[i] = (struct flow){ end, run, .fd = -1 };
	return 0;
}

static void start_flows(struct end *end, void *(*thread)(void *flow))
{
	for (int i = 0; i < end->run->connections && !end->error; i++)
		note_error(end, open_flow(&end->flows[i]));
	while (end->threads < end->run->connections && !end->error) {
		struct flow *flow = &end->flows[end->threads];
		int error = -pthread_create(&flow->thread, NULL, thread, flow);

		note_error(end, error);
		end->threads += !error;
	}
}

/* Comparing every message would be timed too, so the last stands for all. */
static bool is_corrupted(const struct flow *flow)
{
	if (is_client(flow->end) && flow->run->pattern == TRAFFIC_STREAM)
		return false;
	return flow->received[0] != 1 ||
	       memcmp(flow->received + 1, flow->message + 1,
		      flow->run->size - 1) != 0;
}

static int end_flows(struct end *end)
{
	for (int i = 0; i < end->threads; i++)
		pthread_join(end->flows[i].thread, NULL);
	for (int i = 0; i < end->run->connections; i++) {
		struct flow *flow = &end->flows[i];

		close_socket(flow);
		if (flow->last && is_corrupted(flow))
			note_error(end, -EBADMSG);
		free(flow->message);
		free(flow->received);
		free(flow->batch);
	}
	free(end->flows);
	return end->error;
}

static void run_phase(struct end *end, double seconds)
{
	pthread_barrier_wait(&end->barrier);
	if (!end->error)
		traffic_sleep(seconds);
	end->phases_ended++;
	pthread_barrier_wait(&end->barrier);
}

static void read_info(const struct end *end, struct sdp_info *info)
{
	socklen_t length = sizeof(*info);

	if (end->run->transport->family == AF_SDP && end->flows->fd >= 0)
		getsockopt(end->flows->fd, SOL_SDP, SDP_INFO, info, &length);
}

static uint64_t tcp_bytes(const struct sdp_info *info)
{
	return info->tcp_tx_bytes + info->tcp_rx_bytes;
}

/* @result has the info that was read after the warm-up. */
static void summarize(const struct end *end, struct traffic_result *result)
{
	const struct traffic_run *run = end->run;
	uint64_t least = UINT64_MAX, most = 0, all = 0;
	uint64_t warm_up = tcp_bytes(&result->info);

	for (int i = 0; i < run->connections; i++) {
		const struct flow *flow = &end->flows[i];

		result->messages += flow->messages[MEASURED];
		result->bytes += (flow->messages[WARM_UP] +
				  flow->messages[MEASURED]) * run->size;
		least = flow->contested < least ? flow->contested : least;
		most = flow->contested > most ? flow->contested : most;
		all += flow->contested;
	}
	if (all) {
		result->least_share = (double)least * run->connections / all;
		result->most_share = (double)most * run->connections / all;
	}
	read_info(end, &result->info);
	result->tcp_bytes = tcp_bytes(&result->info) - warm_up;
}

int traffic_client(const struct traffic_run *run,
		   struct traffic_result *result)
{
	struct end end = { run, -1, .starting = PTHREAD_MUTEX_INITIALIZER };
	int error = create_flows(&end);

	if (error)
		return error;
	pthread_mutex_lock(&end.starting);
	start_flows(&end, client_thread);
	pthread_barrier_init(&end.barrier, NULL, end.threads + 1);
	pthread_mutex_unlock(&end.starting);

	run_phase(&end, traffic_warm_up(run));
	*result = (struct traffic_result){ 0 };
	read_info(&end, &result->info);
	if (run->mark)
		run->mark();
	result->start = traffic_now();
	run_phase(&end, run->seconds);
	result->end = traffic_now();
	if (run->mark)
		run->mark();
	summarize(&end, result);

	error = end_flows(&end);
	pthread_barrier_destroy(&end.barrier);
	return error;
}

int traffic_server(const struct traffic_run *run, int listener)
{
	struct end end = { .run = run, .listener = listener };
	int error = create_flows(&end);

	if (error)
		return error;
	start_flows(&end, server_thread);
	return end_flows(&end);
}
