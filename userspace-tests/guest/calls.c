// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the socket calls that its arguments name, each on the newest socket:
 *
 *   calls tcp4 bind=192.0.2.1:80 listen policy
 *
 * A step that fails prints "STEP: ERRNO", and the next one follows. What comes
 * after "--" is a command, which the program then becomes.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/sdp.h>
#include <linux/seccomp.h>

#define THREADS			8
#define SOCKETS_PER_THREAD	25
#define UNTOUCHED		EDOM	/* no socket call gives this */
#define URING_OP_LISTEN		57	/* since Linux 6.11 */

static __thread int sock = -1;
static const char *value;	/* what follows "=" in the step */

static int get_option(int level, int name)
{
	socklen_t len = sizeof(int);
	int saved_errno = errno, result;

	if (getsockopt(sock, level, name, &result, &len))
		result = -1;
	errno = saved_errno;
	return result;
}

static int set_option(int level, int name, int to)
{
	return setsockopt(sock, level, name, &to, sizeof(to));
}

static int adopt(int fd)
{
	sock = fd;
	return fd;
}

static int with_address(typeof(connect) *call)
{
	struct sockaddr_in6 sin6 = { .sin6_family = AF_INET6 };
	struct sockaddr_in sin = { .sin_family = AF_INET };
	char *host = strdupa(value), *port = strrchr(host, ':');

	*port++ = '\0';
	sin.sin_port = htons(strtol(port, NULL, 10));
	sin6.sin6_port = sin.sin_port;
	if (inet_pton(AF_INET, host, &sin.sin_addr))
		return call(sock, &sin, sizeof(sin));
	if (inet_pton(AF_INET6, host, &sin6.sin6_addr))
		return call(sock, &sin6, sizeof(sin6));
	errx(EXIT_FAILURE, "bad address %s", host);
}

static int copy(int from, int to)
{
	static char buf[1 << 18];
	ssize_t len;

	while ((len = read(from, buf, sizeof(buf))) > 0)
		if (write(to, buf, len) != len)
			return -1;
	return (int)len;
}

static int step_bind(void)
{
	if (set_option(SOL_SOCKET, SO_REUSEADDR, 1))
		return -1;
	return with_address(bind);
}

static int open_by_sendto(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	return sendto(fd, NULL, 0, MSG_FASTOPEN, addr, len);
}

static struct msghdr message_to(__CONST_SOCKADDR_ARG addr, socklen_t len)
{
	return (struct msghdr){
		.msg_name = (void *)addr.__sockaddr__,
		.msg_namelen = len,
	};
}

static int open_by_sendmsg(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct msghdr message = message_to(addr, len);

	return sendmsg(fd, &message, MSG_FASTOPEN);
}

static int open_by_sendmmsg(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct mmsghdr vector = { .msg_hdr = message_to(addr, len) };

	return sendmmsg(fd, &vector, 1, MSG_FASTOPEN);
}

static int step_listen(void)
{
	return listen(sock, SOMAXCONN);
}

static int step_accept(void)
{
	return adopt(accept(sock, NULL, NULL));
}

static int step_send(void)
{
	return copy(STDIN_FILENO, sock);
}

static int step_receive(void)
{
	return copy(sock, STDOUT_FILENO);
}

static int step_v6only(void)
{
	return set_option(IPPROTO_IPV6, IPV6_V6ONLY, 1);
}

static int step_choose_tcp(void)
{
	return set_option(SOL_SDP, SDP_POLICY, SDP_POLICY_TCP);
}

/* The policy "tcp" leaves a plain socket. */
static int step_policy(void)
{
	static const char *const names[] = { "plain", "sdp", "both", "plain" };

	return puts(names[get_option(SOL_SDP, SDP_POLICY) + 1]);
}

/* Whether the kernel keeps it on TCP because it has passed no rule. */
static int step_judged(void)
{
	struct sdp_info info;
	socklen_t len = sizeof(info);

	if (getsockopt(sock, SOL_SDP, SDP_INFO, &info, &len))
		return -1;
	return puts(info.fallback == SDP_FALLBACK_UNSEEN ? "held" : "free");
}

static int step_threshold(void)
{
	return printf("%d\n", get_option(SOL_TCP, SDP_ZCOPY_THRESH));
}

static int step_flags(void)
{
	return printf("fd %d%s%s\n", sock,
		      fcntl(sock, F_GETFL) & O_NONBLOCK ? " nonblock" : "",
		      fcntl(sock, F_GETFD) & FD_CLOEXEC ? " cloexec" : "");
}

/* A TCP socket that the preload never saw. */
static int step_unseen(void)
{
	return adopt((int)syscall(SYS_socket, AF_INET, SOCK_STREAM, 0));
}

static int step_take(void)
{
	return adopt((int)strtol(value, NULL, 10));
}

/* Has io_uring carry out @request. Returns as the system call would. */
static int by_uring(const struct io_uring_sqe *request)
{
	struct io_uring_cqe *completion;
	struct io_uring ring;
	int result;

	if (io_uring_queue_init(1, &ring, 0))
		errx(EXIT_FAILURE, "no io_uring");
	*io_uring_get_sqe(&ring) = *request;
	if (io_uring_submit(&ring) != 1 ||
	    io_uring_wait_cqe(&ring, &completion))
		errx(EXIT_FAILURE, "no completion");
	result = completion->res;
	io_uring_queue_exit(&ring);
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

static int step_uring_socket(void)
{
	struct io_uring_sqe request = { 0 };

	io_uring_prep_socket(&request, AF_INET, SOCK_STREAM, 0, 0);
	return adopt(by_uring(&request));
}

static int uring_connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct io_uring_sqe request = { 0 };

	io_uring_prep_connect(&request, fd, addr.__sockaddr__, len);
	return by_uring(&request);
}

static int step_uring_listen(void)
{
	return by_uring(&(struct io_uring_sqe){
		.opcode = URING_OP_LISTEN, .fd = sock, .len = SOMAXCONN });
}

/* Bars the named address family, as systemd's RestrictAddressFamilies= does. */
static int step_forbid(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, strtol(value, NULL, 10), 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };

	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static int step_hide(void)
{
	return prctl(PR_SET_DUMPABLE, 0);
}

static int step_use_up_descriptors(void)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 });
}

static int step_unshare(void)
{
	return unshare(CLONE_NEWNET);
}

static int step_fork(void)
{
	pid_t child = fork();

	if (child > 0)
		_exit(waitpid(child, NULL, 0) != child);
	return child;
}

static int step_reap(void)
{
	return wait(NULL);
}

/* Becomes a daemon whose output goes to the named file. */
static int step_daemon(void)
{
	return daemon(0, 0) || !freopen(value, "w", stdout) ? -1 : 0;
}

/* Waits for a writer to open the named FIFO. */
static int step_await(void)
{
	return close(open(value, O_RDONLY));
}

static void *listen_often(void *unused)
{
	for (int i = 0; i < SOCKETS_PER_THREAD; i++) {
		if (adopt(socket(AF_INET, SOCK_STREAM, 0)) < 0 || step_listen())
			err(EXIT_FAILURE, "thread");
		step_policy();
		close(sock);
	}
	return unused;
}

static int step_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, listen_often, NULL))
			errx(EXIT_FAILURE, "no thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	errno = UNTOUCHED;
	return 0;
}

/* A step is a function, a call with an address, or a socket()'s arguments. */
static const struct step {
	const char *name;
	int (*run)(void);
	typeof(connect) *call;
	int socket[3];
} steps[] = {
	{ "tcp4", .socket = { AF_INET, SOCK_STREAM } },
	{ "tcp6", .socket = { AF_INET6, SOCK_STREAM, IPPROTO_TCP } },
	{ "async4", .socket = { AF_INET,
				SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC } },
	{ "mptcp4", .socket = { AF_INET, SOCK_STREAM, IPPROTO_MPTCP } },
	{ "udp4", .socket = { AF_INET, SOCK_DGRAM } },
	{ "unix", .socket = { AF_UNIX, SOCK_STREAM } },
	{ "nonsense", .socket = { AF_INET, SOCK_STREAM, IPPROTO_UDP } },
	{ "native", .socket = { AF_INET_SDP, SOCK_STREAM } },
	{ "unseen", .run = step_unseen },
	{ "take", .run = step_take },
	{ "uring-socket", .run = step_uring_socket },
	{ "uring-connect", .call = uring_connect },
	{ "uring-listen", .run = step_uring_listen },
	{ "bind", .run = step_bind },
	{ "connect", .call = connect },
	{ "sendto", .call = open_by_sendto },
	{ "sendmsg", .call = open_by_sendmsg },
	{ "sendmmsg", .call = open_by_sendmmsg },
	{ "listen", .run = step_listen },
	{ "accept", .run = step_accept },
	{ "send", .run = step_send },
	{ "receive", .run = step_receive },
	{ "v6only", .run = step_v6only },
	{ "choose-tcp", .run = step_choose_tcp },
	{ "policy", .run = step_policy },
	{ "judged", .run = step_judged },
	{ "threshold", .run = step_threshold },
	{ "flags", .run = step_flags },
	{ "use-up-descriptors", .run = step_use_up_descriptors },
	{ "forbid", .run = step_forbid },
	{ "hide", .run = step_hide },
	{ "unshare", .run = step_unshare },
	{ "fork", .run = step_fork },
	{ "reap", .run = step_reap },
	{ "daemon", .run = step_daemon },
	{ "await", .run = step_await },
	{ "threads", .run = step_threads },
	{ 0 }
};

static int run_step(const struct step *step)
{
	const int *args = step->socket;

	if (step->run)
		return step->run();
	if (step->call)
		return with_address(step->call);
	return adopt(socket(args[0], args[1], args[2]));
}

static void take_step(char *word)
{
	const char *name = strsep(&word, "=");
	const struct step *step = steps;

	while (step->name && strcmp(step->name, name) != 0)
		step++;
	if (!step->name)
		errx(EXIT_FAILURE, "no step %s", name);
	value = word;

	errno = UNTOUCHED;
	if (run_step(step) < 0)
		printf("%s: %s\n", name, strerrorname_np(errno));
	else if (errno != UNTOUCHED)
		printf("%s: succeeded, but set errno\n", name);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--") && i + 1 < argc) {
			execvp(argv[i + 1], argv + i + 1);
			err(EXIT_FAILURE, "%s", argv[i + 1]);
		}
		take_step(argv[i]);
	}
	return EXIT_SUCCESS;
}
