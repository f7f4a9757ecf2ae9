// SPDX-License-Identifier: GPL-2.0
/* socket(), and a socket that has no connection. */
#include "../harness/harness.h"

static int open_socket(int family, int type, int protocol)
{
	return socket(socket_family(family, settings.mode->client_policy), type,
		      protocol);
}

static void check_describes_itself_as_tcp(int family, int protocol)
{
	int fd = OK(open_socket(family, SOCK_STREAM, protocol));

	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_DOMAIN), family);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
}

TEST(describes_itself_as_tcp)
{
	check_describes_itself_as_tcp(AF_INET, 0);
	check_describes_itself_as_tcp(AF_INET, IPPROTO_TCP);
	check_describes_itself_as_tcp(AF_INET6, 0);
	check_describes_itself_as_tcp(AF_INET6, IPPROTO_TCP);
}

TEST(type_flags)
{
	int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
	int fd = OK(open_socket(AF_INET, type, 0));

	CHECK(OK(fcntl(fd, F_GETFL)) & O_NONBLOCK);
	CHECK(OK(fcntl(fd, F_GETFD)) & FD_CLOEXEC);
}

TEST(bad_protocol)
{
	FAILS(open_socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
	FAILS(open_socket(AF_INET6, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
}

SDP_TEST(bad_type)
{
	FAILS(socket(AF_INET_SDP, SOCK_DGRAM, 0), ESOCKTNOSUPPORT);
	FAILS(socket(AF_INET_SDP, SOCK_RAW, 0), ESOCKTNOSUPPORT);
	FAILS(socket(AF_INET6_SDP, SOCK_SEQPACKET, 0), ESOCKTNOSUPPORT);
}

TEST(no_socketpair)
{
	int family = socket_family(AF_INET, settings.mode->client_policy);
	int fds[2];

	FAILS(socketpair(family, SOCK_STREAM, 0, fds), EOPNOTSUPP);
}

TEST(name_before_bind)
{
	check_address(local_name(new_client(AF_INET)), address(ANY4, 0));
	check_address(local_name(new_client(AF_INET6)), address(ANY6, 0));
}

static void check_has_no_stream(int fd)
{
	struct address peer = address(ANY4, 0);
	char byte = 0;

	FAILS(recv(fd, &byte, 1, 0), ENOTCONN);
	FAILS(send(fd, &byte, 1, MSG_NOSIGNAL), EPIPE);
	FAILS(getpeername(fd, &peer.sa, &peer.len), ENOTCONN);
}

TEST(calls_before_connect)
{
	int fd = new_client(AF_INET);

	check_has_no_stream(fd);
	CHECK_EQ(poll_now(fd), POLLOUT | POLLHUP);
	CHECK_EQ(ioctl_value(fd, FIONREAD), 0);
	FAILS(accept(fd, NULL, NULL), EINVAL);
	FAILS(shutdown(fd, SHUT_RDWR), ENOTCONN);
}

TEST(calls_on_listener)
{
	int fd = new_listener();
	int queued;

	check_has_no_stream(fd);
	CHECK_EQ(poll_now(fd), 0);
	FAILS(ioctl(fd, FIONREAD, &queued), EINVAL);
	FAILS(try_connect(fd, local_name(fd)), EISCONN);
}

TEST(calls_on_connection)
{
	struct pair p = new_pair();

	FAILS(listen(p.a, 1), EINVAL);
	FAILS(accept(p.a, NULL, NULL), EINVAL);
	FAILS(try_bind(p.a, HOST4, 0), EINVAL);
	FAILS(try_connect(p.a, peer_name(p.a)), EISCONN);
	FAILS(shutdown(p.a, SHUT_RDWR + 1), EINVAL);
	exchange(p.a, p.b);
}
