// SPDX-License-Identifier: GPL-2.0
/* What needs the TCP sock to itself: kernel TLS, sockmap and TCP_REPAIR. */
#include <linux/bpf.h>
#include <linux/tls.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../harness/harness.h"

/* A record's header, explicit nonce and tag. */
#define TLS_OVERHEAD	(5 + 8 + 16)
#define RECV_QUEUE	1

static struct pair tcp_pair(void)
{
	return pair_with(SDP_POLICY_TCP, SDP_POLICY_TCP);
}

static int try_tls(int fd)
{
	return setsockopt(fd, SOL_TCP, TCP_ULP, "tls", 3);
}

static void set_key(int fd, int direction)
{
	struct tls12_crypto_info_aes_gcm_128 key = {
		.info = { TLS_1_2_VERSION, TLS_CIPHER_AES_GCM_128 },
		.key = "a key for tests",
	};

	OK(setsockopt(fd, SOL_TLS, direction, &key, sizeof(key)));
}

static struct pair encrypt(struct pair p)
{
	OK(try_tls(p.a));
	OK(try_tls(p.b));
	set_key(p.a, TLS_TX);
	set_key(p.b, TLS_RX);
	return p;
}

static void check_decrypted(struct pair p)
{
	int pipes[2];
	char buf[100];

	send_data(p.a, 0, sizeof(buf));
	wait_for(p.b, POLLIN);
	CHECK_EQ(tcp_counts(p.b).received, sizeof(buf) + TLS_OVERHEAD);
	OK(pipe(pipes));
	CHECK_EQ(splice(p.b, NULL, pipes[1], NULL, sizeof(buf), 0),
		 sizeof(buf));
	CHECK_EQ(read(pipes[0], buf, sizeof(buf)), sizeof(buf));
	check_pattern(buf, 0, sizeof(buf));
	transfer(p.a, p.b, 0, 4 * LARGE);
}

FEATURE_TEST(tls)
{
	struct pair p = encrypt(tcp_pair());

	check_decrypted(p);
	check_fallback(p.a, SDP_FALLBACK_POLICY);
	check_column(p.b, COLUMN_POLICY, "tcp");
	OK(close(p.a));
	recv_eof(p.b);
}

/* TLS builds its tables from the first socket that it meets. */
FEATURE_TEST(tls_serves_plain_sockets_afterwards)
{
	encrypt(tcp_pair());
	check_decrypted(encrypt(pair_with(PLAIN_TCP, PLAIN_TCP)));
}

FEATURE_TEST(tls_sender_is_woken)
{
	struct pair p = tcp_pair();
	int epoll = new_epoll(p.a, EPOLLOUT);
	struct job *reader;

	set_option(p.a, SOL_SOCKET, SO_SNDBUF, NARROW_BUFFER);
	encrypt(p);
	send_until_stuck(p.a);
	CHECK_EQ(next_events(epoll, 0), 0);
	reader = START(eof_receiver, .fd = p.b);
	CHECK_EQ(next_events(epoll, MAX_WAIT_MS), EPOLLOUT);
	OK(close(p.a));
	CHECK_GT(finish(reader), NARROW_BUFFER);
}

FEATURE_TEST(refused_ulp_changes_nothing)
{
	int fd = socket_with_policy(AF_INET, SDP_POLICY_TCP);
	struct pair p;

	FAILS(try_tls(fd), ENOTCONN);
	FAILS(setsockopt(fd, SOL_TCP, TCP_ULP, "none", 4), ENOENT);
	set_option(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_SDP);
	p = join(fd, listener_with(SDP_POLICY_SDP, HOST4), HOST4);
	exchange(p.a, p.b);
	CHECK_EQ(link_received(p.a), 100);
}

static long ask_for_tls_in_vain(const struct job *job)
{
	for (int i = 0; i < repeats(2000); i++)
		FAILS(try_tls(job->fd), ENOTCONN);
	return 0;
}

/* These options reach the socket through its sock, and without a lock. */
FEATURE_TEST(refused_ulp_races_with_options)
{
	int fd = socket_with_policy(AF_INET, SDP_POLICY_TCP);
	struct job *asker = START(ask_for_tls_in_vain, .fd = fd);

	while (!asker->done) {
		set_option(fd, SOL_SOCKET, SO_RCVLOWAT, 1);
		CHECK(poll_now(fd) & POLLHUP);
	}
	finish(asker);
}

FEATURE_TEST(ulp_that_takes_the_file_is_refused)
{
	FAILS(setsockopt(socket_with_policy(AF_INET, SDP_POLICY_TCP), SOL_TCP,
			 TCP_ULP, "smc", 3), ENOENT);
}

FEATURE_TEST(socket_with_tls_keeps_its_policy)
{
	struct pair p = encrypt(tcp_pair());

	/* Newer kernels refuse the disconnect. */
	try_disconnect(p.a);
	CHECK_LT(try_option(p.a, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH), 0);
	CHECK_EQ(get_option(p.a, SOL_SDP, SDP_POLICY), SDP_POLICY_TCP);
}

/* OpenSSL asks on every socket, and does without if it is refused. */
FEATURE_TEST(asking_for_tls_does_not_cost_rdma)
{
	struct pair p = pair_with(SDP_POLICY_BOTH, SDP_POLICY_BOTH);

	FAILS(try_tls(p.a), ENOPROTOOPT);
	FAILS(try_tls(p.b), ENOPROTOOPT);
	wait_rdma(p.a);
	wait_rdma(p.b);
	exchange(p.a, p.b);
	CHECK_EQ(link_received(p.b), 100);
}

static int bpf(int command, union bpf_attr attr)
{
	return (int)syscall(SYS_bpf, command, &attr, sizeof(attr));
}

/* Its program sends all that a member receives out through member 0. */
static int new_sockmap(void)
{
	int map = OK(bpf(BPF_MAP_CREATE, (union bpf_attr){
		.map_type = BPF_MAP_TYPE_SOCKMAP, .max_entries = 1,
		.key_size = sizeof(int), .value_size = sizeof(int),
	}));
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, map },
		{ },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_4 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_sk_redirect_map },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int program = OK(bpf(BPF_PROG_LOAD, (union bpf_attr){
		.prog_type = BPF_PROG_TYPE_SK_SKB, .insns = (uintptr_t)code,
		.insn_cnt = ARRAY_SIZE(code), .license = (uintptr_t)"GPL",
	}));

	OK(bpf(BPF_PROG_ATTACH, (union bpf_attr){
		.target_fd = map, .attach_bpf_fd = program,
		.attach_type = BPF_SK_SKB_VERDICT,
	}));
	return map;
}

static int try_join_sockmap(int fd)
{
	int key = 0;

	return bpf(BPF_MAP_UPDATE_ELEM, (union bpf_attr){
		.map_fd = new_sockmap(), .key = (uintptr_t)&key,
		.value = (uintptr_t)&fd,
	});
}

FEATURE_TEST(sockmap_echoes)
{
	for (int accepted = 0; accepted < 2; accepted++) {
		struct pair p = tcp_pair();
		int other = accepted ? p.a : p.b;

		OK(try_join_sockmap(accepted ? p.b : p.a));
		send_data(other, 0, 1000);
		recv_data(other, 0, 1000);
	}
}

FEATURE_TEST(sockmap_takes_no_socket_that_may_get_a_link)
{
	FAILS(try_join_sockmap(pair_with(SDP_POLICY_BOTH, PLAIN_TCP).a),
	      EINVAL);
}

FEATURE_TEST(mmap)
{
	OK((long)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, tcp_pair().a, 0));
}

static void check_repair(struct pair p)
{
	char buf[100];

	send_data(p.a, 0, sizeof(buf));
	wait_queued(p.b, sizeof(buf));
	set_option(p.b, SOL_TCP, TCP_REPAIR, TCP_REPAIR_ON);
	set_option(p.b, SOL_TCP, TCP_REPAIR_QUEUE, RECV_QUEUE);
	CHECK_EQ(recv(p.b, buf, sizeof(buf), MSG_PEEK), sizeof(buf));
	check_pattern(buf, 0, sizeof(buf));
	FAILS(recv(p.b, buf, sizeof(buf), 0), EPERM);
	set_option(p.b, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF);
	recv_data(p.b, 0, sizeof(buf));
}

POLICY_TEST(repair, ON_ANY)
{
	check_repair(tcp_pair());
}

POLICY_TEST(repair_gives_both_the_policy_tcp, ON_RDMA)
{
	struct pair p;

	freeze_paths();
	p = pair_with(SDP_POLICY_BOTH, SDP_POLICY_BOTH);
	set_option(p.b, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF);
	CHECK_EQ(get_option(p.b, SOL_SDP, SDP_POLICY), SDP_POLICY_BOTH);
	check_repair(p);
	set_sysctl("attach_calls", 1);
	transfer(p.a, p.b, 0, LARGE);
	wait_fallback(p.a, SDP_FALLBACK_NO_LISTENER);
	check_fallback(p.b, SDP_FALLBACK_POLICY);
}

POLICY_TEST(repair_is_refused_after_a_link, ON_RDMA)
{
	struct pair p = linked_pair((struct policies){ SDP_POLICY_BOTH,
						       SDP_POLICY_BOTH },
				    SDP_ZCOPY_AUTO);

	FAILS(try_option(p.a, SOL_TCP, TCP_REPAIR, TCP_REPAIR_ON), EBUSY);
	exchange(p.a, p.b);
	check_rdma(p.a);
}
