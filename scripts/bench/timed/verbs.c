// SPDX-License-Identifier: GPL-2.0
/* Timed traffic on a bare queue pair. */
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "verbs.h"

#define QUEUE_DEPTH	64
#define BYTES_IN_FLIGHT	(2 * 1024 * 1024)
#define RESOLVE_MS	5000
#define RETRIES		7
#define FILL_PERIOD	251

/* The server's buffer, big-endian in the private data of its answer. */
struct target {
	uint64_t address;
	uint32_t key;
	uint32_t unused;
};

struct link {
	const struct traffic_run *run;
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	unsigned char *buffer;
	struct target target;
	bool armed;
	int sends;		/* posted, and not yet complete */
	bool receiving;
	uint32_t received;	/* the length of the last message */
};

static int failure(void)
{
	int error = -errno;

	return error < 0 ? error : -EIO;
}

static int wait_for(const struct link *link, struct pollfd *fds, int count)
{
	int timeout = link->run->timeout ? link->run->timeout * 1000 : -1;
	int ready = TEMP_FAILURE_RETRY(poll(fds, count, timeout));

	return ready > 0 ? 0 : ready ? failure() : -ETIMEDOUT;
}

static int event_error(enum rdma_cm_event_type type)
{
	switch (type) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return -ENETUNREACH;
	case RDMA_CM_EVENT_UNREACHABLE:
		return -ETIMEDOUT;
	case RDMA_CM_EVENT_REJECTED:
		return -ECONNREFUSED;
	default:
		return -ECONNRESET;
	}
}

static int expect_event(struct link *link, enum rdma_cm_event_type type)
{
	struct pollfd fd = { link->events->fd, POLLIN, 0 };
	int error = wait_for(link, &fd, 1);
	struct rdma_cm_event *event;

	if (error)
		return error;
	if (rdma_get_cm_event(link->events, &event))
		return failure();
	if (event->event != type)
		error = event_error(event->event);
	else if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		link->id = event->id;
	else if (event->param.conn.private_data_len >= sizeof(link->target))
		memcpy(&link->target, event->param.conn.private_data,
		       sizeof(link->target));
	rdma_ack_cm_event(event);
	return error;
}

static int create_queue_pair(struct link *link)
{
	struct ibv_qp_init_attr attr = {
		.cap = { QUEUE_DEPTH, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct rdma_cm_id *id = link->id;

	link->channel = ibv_create_comp_channel(id->verbs);
	if (!link->channel)
		return failure();
	link->cq = ibv_create_cq(id->verbs, QUEUE_DEPTH + 1, NULL,
				 link->channel, 0);
	attr.send_cq = link->cq;
	attr.recv_cq = link->cq;
	if (!link->cq || rdma_create_qp(id, NULL, &attr))
		return failure();

	link->buffer = valloc(link->run->size);
	if (!link->buffer)
		return -ENOMEM;
	memset(link->buffer, 0, link->run->size);
	link->mr = ibv_reg_mr(id->pd, link->buffer, link->run->size,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	return link->mr ? 0 : failure();
}

/* All but the event channel. */
static void close_link(struct link *link)
{
	if (link->id && link->id->qp) {
		rdma_disconnect(link->id);
		rdma_destroy_qp(link->id);
	}
	if (link->mr)
		ibv_dereg_mr(link->mr);
	if (link->cq)
		ibv_destroy_cq(link->cq);
	if (link->channel)
		ibv_destroy_comp_channel(link->channel);
	if (link->id)
		rdma_destroy_id(link->id);
	free(link->buffer);
}

static int post_receive(struct link *link)
{
	struct ibv_sge sge = {
		(uintptr_t)link->buffer, link->run->size, link->mr->lkey
	};
	struct ibv_recv_wr request = { .sg_list = &sge, .num_sge = 1 }, *bad;

	link->receiving = true;
	return -abs(ibv_post_recv(link->id->qp, &request, &bad));
}

static int post_send(struct link *link, enum ibv_wr_opcode opcode, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)link->buffer, size, link->mr->lkey };
	struct ibv_send_wr *bad, request = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.wr.rdma.remote_addr = be64toh(link->target.address),
		.wr.rdma.rkey = be32toh(link->target.key),
	};

	link->sends++;
	return -abs(ibv_post_send(link->id->qp, &request, &bad));
}

/* The queue must be polled once more after it is armed. */
static int sleep_on_queue(struct link *link)
{
	struct pollfd fds[] = {
		{ link->channel->fd, POLLIN, 0 },
		{ link->events->fd, POLLIN, 0 }
	};
	struct ibv_cq *cq;
	void *context;
	int error;

	link->armed = !link->armed;
	if (link->armed)
		return -abs(ibv_req_notify_cq(link->cq, 0));
	error = wait_for(link, fds, 2);
	if (error || !fds[0].revents)
		return error ?: -ECONNRESET;
	if (ibv_get_cq_event(link->channel, &cq, &context))
		return failure();
	ibv_ack_cq_events(cq, 1);
	return 0;
}

static int take_completion(struct link *link)
{
	struct ibv_wc done;
	int count = ibv_poll_cq(link->cq, 1, &done);

	if (count <= 0)
		return count ? -EIO : sleep_on_queue(link);
	if (done.status != IBV_WC_SUCCESS)
		return done.status == IBV_WC_WR_FLUSH_ERR ? -ECONNRESET : -EIO;
	if (done.opcode & IBV_WC_RECV) {
		link->receiving = false;
		link->received = done.byte_len;
	} else {
		link->sends--;
	}
	return 0;
}

/* Waits for the posted receive, if any, and until at most @sends remain. */
static int complete(struct link *link, int sends)
{
	int error = 0;

	while (!error && (link->receiving || link->sends > sends))
		error = take_completion(link);
	return error;
}

static int ping(struct link *link, size_t size)
{
	return post_receive(link) ?: post_send(link, IBV_WR_SEND, size) ?:
	       complete(link, QUEUE_DEPTH - 1);
}

static int stream(struct link *link, size_t size)
{
	size_t depth = BYTES_IN_FLIGHT / size + 1;

	return post_send(link, IBV_WR_RDMA_WRITE, size) ?:
	       complete(link, depth < QUEUE_DEPTH ? depth : QUEUE_DEPTH - 1);
}

/* A stream has arrived once a message behind it has been answered. */
static int run_phase(struct link *link, double seconds,
		     struct traffic_result *result)
{
	bool streams = link->run->pattern == TRAFFIC_STREAM;
	size_t size = link->run->size;
	int error;

	result->messages = 0;
	result->start = traffic_now();
	do {
		error = streams ? stream(link, size) : ping(link, size);
		result->messages++;
	} while (!error && traffic_now() < result->start + seconds);
	if (!error && streams)
		error = ping(link, 1);
	result->end = traffic_now();
	result->bytes += result->messages * size;
	return error;
}

static unsigned char fill_byte(size_t offset)
{
	return offset % FILL_PERIOD + 1;
}

static int connect_link(struct link *link)
{
	struct rdma_conn_param param = {
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
	union traffic_address address = link->run->address;
	int error;

	if (rdma_create_id(link->events, &link->id, NULL, RDMA_PS_TCP) ||
	    rdma_resolve_addr(link->id, NULL, &address.any, RESOLVE_MS))
		return failure();
	error = expect_event(link, RDMA_CM_EVENT_ADDR_RESOLVED);
	if (error || rdma_resolve_route(link->id, RESOLVE_MS))
		return error ?: failure();
	error = expect_event(link, RDMA_CM_EVENT_ROUTE_RESOLVED) ?:
		create_queue_pair(link);
	if (error || rdma_connect(link->id, &param))
		return error ?: failure();
	for (size_t i = 0; i < link->run->size; i++)
		link->buffer[i] = fill_byte(i);
	return expect_event(link, RDMA_CM_EVENT_ESTABLISHED);
}

int traffic_verbs_client(const struct traffic_run *run,
			 struct traffic_result *result)
{
	double warm_up = traffic_warm_up(run);
	struct link link = { .run = run };
	int error;

	link.events = rdma_create_event_channel();
	if (!link.events)
		return failure();
	*result = (struct traffic_result){ 0 };
	error = connect_link(&link) ?: run_phase(&link, warm_up, result) ?:
		run_phase(&link, run->seconds, result);
	close_link(&link);
	rdma_destroy_event_channel(link.events);
	return error;
}

static void close_listener(struct rdma_cm_id *listener)
{
	struct rdma_event_channel *events = listener->channel;

	rdma_destroy_id(listener);
	rdma_destroy_event_channel(events);
}

int traffic_verbs_listen(struct traffic_run *run, struct rdma_cm_id **listener)
{
	struct rdma_event_channel *events = rdma_create_event_channel();
	int error;

	if (!events)
		return failure();
	if (rdma_create_id(events, listener, NULL, RDMA_PS_TCP)) {
		error = failure();
		rdma_destroy_event_channel(events);
		return error;
	}
	if (rdma_bind_addr(*listener, &run->address.any) ||
	    rdma_listen(*listener, 1)) {
		error = failure();
		close_listener(*listener);
		return error;
	}
	/* IPv6 has its port in the same place. */
	run->address.v4.sin_port = rdma_get_src_port(*listener);
	return 0;
}

static int accept_link(struct link *link)
{
	struct target target = { 0 };
	struct rdma_conn_param param = {
		.private_data = &target,
		.private_data_len = sizeof(target),
		.rnr_retry_count = RETRIES,
	};
	int error = expect_event(link, RDMA_CM_EVENT_CONNECT_REQUEST) ?:
		    create_queue_pair(link) ?: post_receive(link);

	if (error)
		return error;
	target.address = htobe64((uintptr_t)link->buffer);
	target.key = htobe32(link->mr->rkey);
	if (rdma_accept(link->id, &param))
		return failure();
	return expect_event(link, RDMA_CM_EVENT_ESTABLISHED);
}

/* Answers each message until the client leaves, and checks what it left. */
static int echo(struct link *link)
{
	bool answered = false;
	int error = 0;

	while (!error) {
		error = complete(link, QUEUE_DEPTH - 1);
		/* RDMA Writes do not show here, so silence means nothing. */
		if (error == -ETIMEDOUT && link->run->pattern == TRAFFIC_STREAM)
			error = 0;
		else if (!error)
			error = post_receive(link) ?:
				post_send(link, IBV_WR_SEND, link->received);
		answered |= link->received;
	}
	if (error != -ECONNRESET || !answered)
		return error;
	for (size_t i = 0; i < link->run->size; i++)
		if (link->buffer[i] != fill_byte(i))
			return -EBADMSG;
	return 0;
}

int traffic_verbs_server(const struct traffic_run *run,
			 struct rdma_cm_id *listener)
{
	struct link link = { .run = run, .events = listener->channel };
	int error = accept_link(&link) ?: echo(&link);

	close_link(&link);
	close_listener(listener);
	return error;
}
