/* SPDX-License-Identifier: GPL-2.0 */
/* One reliable connection, by librdmacm. It knows nothing of SDP. */
#ifndef WIREPEER_LINK_H
#define WIREPEER_LINK_H

#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

#define LINK_RECVS		8
#define LINK_RECV_BYTES		4096
#define LINK_SENDS		8
#define LINK_SEND_BYTES		(16384 + 64)
#define LINK_WINDOW_BYTES	(96 * 1024)

struct link_memory {
	uint8_t recvs[LINK_RECVS][LINK_RECV_BYTES];
	uint8_t sends[LINK_SENDS][LINK_SEND_BYTES];
	uint8_t window[LINK_WINDOW_BYTES];	/* for RDMA, by either end */
};

struct link {
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct link_memory *memory;

	unsigned int recvs_posted, recvs_done, recvs_taken;
	unsigned int sends_posted, sends_done;
	uint32_t lengths[LINK_RECVS];
	bool active;		/* this end connected */
	bool failed;		/* a work request has */
	bool down;		/* the connection manager says so */

	uint8_t private_data[256];
	size_t private_len;
};

struct rdma_cm_id *link_listen(enum rdma_port_space space,
			       struct sockaddr_in at);
bool link_take_request(struct link *link, struct rdma_cm_id *listener, int ms);
void link_resolve(struct link *link, struct in_addr from,
		  struct sockaddr_in to);
bool link_connect(struct link *link, const void *data, size_t len);
void link_reject(struct link *link, const void *data, size_t len);
void link_accept(struct link *link, const void *data, size_t len);
void link_await_end(struct link *link);
bool link_is_iwarp(const struct link *link);
void link_destroy(struct link *link);

void link_post_recv(struct link *link);
const uint8_t *link_receive(struct link *link, size_t *len);
uint8_t *link_send_buffer(struct link *link);
void link_send(struct link *link, size_t len, uint32_t invalidate);
bool link_rdma(struct link *link, enum ibv_wr_opcode opcode, uint32_t key,
	       uint64_t address, size_t len);

#endif /* WIREPEER_LINK_H */
