// SPDX-License-Identifier: GPL-2.0
/* One reliable connection, by librdmacm. */
#include <poll.h>
#include <stdlib.h>

#include "check.h"
#include "link.h"

#define PROD_MS		250
#define RECV_ID		1

static enum rdma_cm_event_type take_event(struct link *link,
					  struct rdma_event_channel *events)
{
	const struct rdma_conn_param *param;
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;

	check_call(!rdma_get_cm_event(events, &event));
	type = event->event;
	param = &event->param.conn;
	link->id = event->id;
	if (param->private_data) {
		link->private_len = param->private_data_len;
		memcpy(link->private_data, param->private_data,
		       link->private_len);
	}
	rdma_ack_cm_event(event);
	link->down |= type == RDMA_CM_EVENT_DISCONNECTED ||
		      type == RDMA_CM_EVENT_REJECTED;
	return type;
}

static bool has_event(const struct rdma_event_channel *events, int ms)
{
	struct pollfd fd = { .fd = events->fd, .events = POLLIN };

	return poll(&fd, 1, ms) == 1;
}

static enum rdma_cm_event_type next_event(struct link *link)
{
	require(has_event(link->events, MAX_WAIT_MS),
		"no connection event came");
	return take_event(link, link->events);
}

static void expect_event(struct link *link, enum rdma_cm_event_type wanted)
{
	enum rdma_cm_event_type type = next_event(link);

	require(type == wanted, "%s came instead of %s", rdma_event_str(type),
		rdma_event_str(wanted));
}

static struct rdma_cm_id *create_id(enum rdma_port_space space)
{
	struct rdma_event_channel *events = rdma_create_event_channel();
	struct rdma_cm_id *id;

	check_call(events);
	check_call(!rdma_create_id(events, &id, NULL, space));
	return id;
}

static void create_qp(struct link *link)
{
	struct ibv_context *verbs = link->id->verbs;
	struct ibv_qp_init_attr attr = {
		.cap = { LINK_SENDS, LINK_RECVS, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	link->memory = calloc(1, sizeof(*link->memory));
	link->pd = ibv_alloc_pd(verbs);
	link->channel = ibv_create_comp_channel(verbs);
	check_call(link->memory && link->pd && link->channel);
	link->mr = ibv_reg_mr(link->pd, link->memory, sizeof(*link->memory),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			      IBV_ACCESS_REMOTE_WRITE);
	link->cq = ibv_create_cq(verbs, LINK_SENDS + LINK_RECVS, NULL,
				 link->channel, 0);
	check_call(link->mr && link->cq);
	attr.send_cq = link->cq;
	attr.recv_cq = link->cq;
	check_call(!rdma_create_qp(link->id, link->pd, &attr));
}

static struct rdma_conn_param parameters(const void *data, size_t len)
{
	return (struct rdma_conn_param){
		.private_data = len ? data : NULL,
		.private_data_len = len,
		.responder_resources = 4,
		.initiator_depth = 4,
		.retry_count = 6,
	};
}

/* Returns NULL, with errno set, if it cannot have the address. */
struct rdma_cm_id *link_listen(enum rdma_port_space space,
			       struct sockaddr_in at)
{
	struct rdma_cm_id *id = create_id(space);
	struct rdma_event_channel *events = id->channel;
	int error;

	if (!rdma_bind_addr(id, (struct sockaddr *)&at) && !rdma_listen(id, 16))
		return id;
	error = errno;
	rdma_destroy_id(id);
	rdma_destroy_event_channel(events);
	errno = error;
	return NULL;
}

/* Returns false if none comes within @ms. */
bool link_take_request(struct link *link, struct rdma_cm_id *listener, int ms)
{
	if (!has_event(listener->channel, ms))
		return false;
	check_equal(take_event(link, listener->channel),
		    RDMA_CM_EVENT_CONNECT_REQUEST);
	link->events = rdma_create_event_channel();
	check_call(link->events);
	check_call(!rdma_migrate_id(link->id, link->events));
	create_qp(link);
	return true;
}

void link_resolve(struct link *link, struct in_addr from, struct sockaddr_in to)
{
	struct sockaddr_in source = { .sin_family = AF_INET, .sin_addr = from };

	link->id = create_id(RDMA_PS_IB);
	link->events = link->id->channel;
	link->active = true;
	check_call(!rdma_resolve_addr(link->id, (struct sockaddr *)&source,
				      (struct sockaddr *)&to, MAX_WAIT_MS));
	expect_event(link, RDMA_CM_EVENT_ADDR_RESOLVED);
	check_call(!rdma_resolve_route(link->id, MAX_WAIT_MS));
	expect_event(link, RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(link);
}

/* Returns false if the request is rejected. */
bool link_connect(struct link *link, const void *data, size_t len)
{
	struct rdma_conn_param param = parameters(data, len);
	enum rdma_cm_event_type type;

	check_call(!rdma_connect(link->id, &param));
	type = next_event(link);
	require(link->down || type == RDMA_CM_EVENT_ESTABLISHED,
		"the answer was %s", rdma_event_str(type));
	return !link->down;
}

/* The other end may have given up already. */
void link_reject(struct link *link, const void *data, size_t len)
{
	rdma_reject(link->id, len ? data : NULL, len);
	link->down = true;
	link_destroy(link);
}

void link_accept(struct link *link, const void *data, size_t len)
{
	struct rdma_conn_param param = parameters(data, len);

	check_call(!rdma_accept(link->id, &param));
}

/* Waits for the other end to disconnect, and heeds nothing else. */
void link_await_end(struct link *link)
{
	while (!link->down)
		next_event(link);
}

bool link_is_iwarp(const struct link *link)
{
	return link->id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
}

void link_destroy(struct link *link)
{
	if (link->cq) {
		if (!link->down)
			rdma_disconnect(link->id);
		rdma_destroy_qp(link->id);
		ibv_destroy_cq(link->cq);
		ibv_dereg_mr(link->mr);
		ibv_destroy_comp_channel(link->channel);
		ibv_dealloc_pd(link->pd);
		free(link->memory);
	}
	if (link->id)
		rdma_destroy_id(link->id);
	if (link->events)
		rdma_destroy_event_channel(link->events);
	memset(link, 0, sizeof(*link));
}

static bool reap(struct link *link)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(link->cq, 1, &wc) != 1)
		return false;
	if (wc.status != IBV_WC_SUCCESS)
		link->failed = true;
	else if (wc.wr_id == RECV_ID)
		link->lengths[link->recvs_done++ % LINK_RECVS] = wc.byte_len;
	else
		link->sends_done++;
	return true;
}

static void post(struct link *link, struct ibv_send_wr wr, const void *data,
		 size_t len)
{
	struct ibv_sge sge = { (uintptr_t)data, len, link->mr->lkey };
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = !!len;
	link->sends_posted++;
	link->failed |= ibv_post_send(link->id->qp, &wr, &bad) != 0;
}

/* siw can overlook a connection's first Send until more arrives. */
static void prod_until(struct link *link, struct pollfd *fds, nfds_t count)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE };

	if (link_is_iwarp(link) && link->active && !link->recvs_done &&
	    link->sends_posted == link->sends_done &&
	    !poll(fds, count, PROD_MS))
		post(link, wr, NULL, 0);
}

/* Waits for something to happen. Returns false once nothing more can. */
static bool progress(struct link *link)
{
	struct pollfd fds[] = {
		{ .fd = link->channel->fd, .events = POLLIN },
		{ .fd = link->events->fd, .events = POLLIN },
	};
	struct ibv_cq *cq;
	void *context;

	if (reap(link))
		return true;
	if (link->failed || link->down)
		return false;
	check(!ibv_req_notify_cq(link->cq, 0));
	if (reap(link))
		return true;

	prod_until(link, fds, 2);
	require(poll(fds, 2, MAX_WAIT_MS) > 0, "the module has gone quiet");
	if (fds[0].revents) {
		check_call(!ibv_get_cq_event(link->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	} else {
		next_event(link);
	}
	return true;
}

/* On a link that has ended this fails, which the next wait reports. */
void link_post_recv(struct link *link)
{
	unsigned int slot = link->recvs_posted++ % LINK_RECVS;
	struct ibv_sge sge = {
		.addr = (uintptr_t)link->memory->recvs[slot],
		.length = LINK_RECV_BYTES,
		.lkey = link->mr->lkey,
	};
	struct ibv_recv_wr *bad, wr = {
		.wr_id = RECV_ID,
		.sg_list = &sge,
		.num_sge = 1,
	};

	link->failed |= ibv_post_recv(link->id->qp, &wr, &bad) != 0;
}

/* Returns the next Send's bytes, or NULL if the link has ended. */
const uint8_t *link_receive(struct link *link, size_t *len)
{
	unsigned int slot = link->recvs_taken % LINK_RECVS;

	while (link->recvs_taken == link->recvs_done)
		if (!progress(link))
			return NULL;
	link->recvs_taken++;
	*len = link->lengths[slot];
	return link->memory->recvs[slot];
}

static bool drain_sends(struct link *link, unsigned int down_to)
{
	while (link->sends_posted - link->sends_done > down_to)
		if (!progress(link))
			return false;
	return true;
}

/* Returns the buffer that the next link_send() sends. */
uint8_t *link_send_buffer(struct link *link)
{
	drain_sends(link, LINK_SENDS - 1);
	return link->memory->sends[link->sends_posted % LINK_SENDS];
}

/* @invalidate is a key of the other end's, or 0. */
void link_send(struct link *link, size_t len, uint32_t invalidate)
{
	struct ibv_send_wr wr = {
		.opcode = invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
		.invalidate_rkey = invalidate,
	};

	post(link, wr, link_send_buffer(link), len);
}

/*
 * Reads into the window, or writes from it, and waits. On iWARP a Write
 * succeeds before the other end has judged it.
 */
bool link_rdma(struct link *link, enum ibv_wr_opcode opcode, uint32_t key,
	       uint64_t address, size_t len)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.wr.rdma = { .remote_addr = address, .rkey = key },
	};

	check(len <= LINK_WINDOW_BYTES);
	require(drain_sends(link, 0), "the link ended before the RDMA");
	post(link, wr, link->memory->window, len);
	return drain_sends(link, 0);
}
