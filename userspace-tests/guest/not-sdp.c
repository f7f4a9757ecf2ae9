// SPDX-License-Identifier: GPL-2.0
/* Accepts one connection in SDP's port space, but sends no DialAck. */
#include <err.h>
#include <rdma/rdma_cma.h>

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_PASSIVE,
		.ai_port_space = RDMA_PS_IB,
		.ai_qp_type = IBV_QPT_RC,
	};
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1 },
	};
	struct rdma_cm_id *listener, *id;
	struct rdma_addrinfo *address;

	if (argc != 3)
		errx(1, "usage: not-sdp ADDRESS PORT");
	if (rdma_getaddrinfo(argv[1], argv[2], &hints, &address) ||
	    rdma_create_ep(&listener, address, NULL, &attr) ||
	    rdma_listen(listener, 1))
		err(1, "listen");
	warnx("listening");

	if (rdma_get_request(listener, &id))
		err(1, "request");
	/* This may fail, as the client gives up on seeing the answer. */
	rdma_accept(id, NULL);
	return 0;
}
