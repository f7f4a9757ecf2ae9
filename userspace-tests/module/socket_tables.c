// SPDX-License-Identifier: GPL-2.0
/*
 * A module for test_tcp_members.py. /proc/socket_tables has a line for each
 * member that is set in the tables of the reader's standard input, a socket.
 */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <net/sock.h>

static void show_member(struct seq_file *seq, const char *name,
			const void *member, size_t size)
{
	if (!memchr_inv(member, 0, size))
		return;
	if (size == sizeof(void *))
		seq_printf(seq, "%s %ps\n", name, *(void *const *)member);
	else
		seq_printf(seq, "%s set\n", name);
}

static void show_members(struct seq_file *seq,
			 const struct proto_ops *proto_ops,
			 const struct proto *proto)
{
/* A show_member() for each member, which the test writes. */
#include "members.h"
}

static int show_tables(struct seq_file *seq, void *unused)
{
	struct socket *sock;
	int err;

	sock = sockfd_lookup(0, &err);
	if (!sock)
		return err;
	show_members(seq, sock->ops, sock->sk->sk_prot);
	sockfd_put(sock);
	return 0;
}

static int __init socket_tables_init(void)
{
	if (!proc_create_single("socket_tables", 0400, NULL, show_tables))
		return -ENOMEM;
	return 0;
}

static void __exit socket_tables_exit(void)
{
	remove_proc_entry("socket_tables", NULL);
}

module_init(socket_tables_init);
module_exit(socket_tables_exit);
MODULE_DESCRIPTION("Shows a socket's proto_ops and struct proto, for tests");
MODULE_LICENSE("GPL");
