// SPDX-License-Identifier: GPL-2.0
/* TCP's connections with their bytes, which sock_diag has and /proc lacks. */
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../common/host.h"
#include "sockets.h"

/* The most that the kernel puts into one part of a dump. */
#define PART_SIZE 32768

static struct endpoint to_end(const struct inet_diag_msg *message,
			      const __be32 *address, __be16 port)
{
	struct endpoint end = { .port = ntohs(port) };

	if (message->idiag_family == AF_INET)
		end.address = address_from_ipv4((struct in_addr){ *address });
	else
		memcpy(&end.address, address, sizeof(end.address));
	return end;
}

static void add_row(struct socket_list *list, const struct nlmsghdr *header)
{
	const struct inet_diag_msg *message = NLMSG_DATA(header);
	const struct inet_diag_sockid *id = &message->id;
	const struct rtattr *part = (const void *)(message + 1);
	int left = NLMSG_PAYLOAD(header, sizeof(*message));
	struct tcp_info info = { 0 };
	struct socket_row *row;

	for (; RTA_OK(part, left); part = RTA_NEXT(part, left))
		if (part->rta_type == INET_DIAG_INFO)
			memcpy(&info, RTA_DATA(part),
			       MIN(RTA_PAYLOAD(part), sizeof(info)));
	/* Without a file there is no process to give a reason. */
	if (!message->idiag_inode || !id->idiag_dport)
		return;
	row = sockets_add(list);
	row->ipv6 = message->idiag_family == AF_INET6;
	row->local = to_end(message, id->idiag_src, id->idiag_sport);
	row->peer = to_end(message, id->idiag_dst, id->idiag_dport);
	row->state = message->idiag_state;
	row->uid = message->idiag_uid;
	row->inode = message->idiag_inode;
	row->rx_queue = message->idiag_rqueue;
	row->tx_queue = message->idiag_wqueue;
	row->bytes[BY_TCP][SENT] = info.tcpi_bytes_acked;
	row->bytes[BY_TCP][RECEIVED] = info.tcpi_bytes_received;
}

static void dump(struct socket_list *list, int fd, int family)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = SOCK_DIAG_BY_FAMILY,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
		.body.sdiag_family = family,
		.body.sdiag_protocol = IPPROTO_TCP,
		.body.idiag_ext = 1 << (INET_DIAG_INFO - 1),
		.body.idiag_states = ~0U,
	};
	struct nlmsghdr reply[PART_SIZE / sizeof(struct nlmsghdr)];
	ssize_t left;

	if (send(fd, &request, sizeof(request), 0) < 0)
		return;
	while ((left = recv(fd, reply, sizeof(reply), 0)) > 0) {
		for (const struct nlmsghdr *header = reply;
		     NLMSG_OK(header, left);
		     header = NLMSG_NEXT(header, left)) {
			if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return;
			add_row(list, header);
		}
	}
}

/* Adds nothing if the kernel lacks sock_diag, or for another host's files. */
void sockets_read_tcp_bytes(struct socket_list *list)
{
	int fd;

	if (!host_is_ours())
		return;
	fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (fd < 0)
		return;
	dump(list, fd, AF_INET);
	dump(list, fd, AF_INET6);
	close(fd);
}
