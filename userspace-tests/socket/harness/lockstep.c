// SPDX-License-Identifier: GPL-2.0
/*
 * TCP does not promise when bytes arrive. So before a call whose result depends
 * on that, TCP's pair is left to come to rest, and SDP's has to reach the same
 * state. All other calls race with the traffic, the switches and the kills.
 */
#include <linux/sockios.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>

#include "harness.h"
#include "lockstep.h"

#define BUFFER		(4 * LOCKSTEP_BYTES)
/* One segment, so that a reset cannot come in the middle of the call. */
#define LAST_WORDS	1000
#define ATTACH_MS	200
#define NEWS		(POLLIN | POLLPRI | POLLRDHUP | POLLHUP | POLLERR)

struct end {
	int fd;			/* -1 once it is closed */
	int epoll;
	unsigned int edges;	/* since the last rest */
	long sent;
};

struct side {
	struct end end[2];
	char *buf;
};

struct outcome {
	long result;
	int error;
	int signals;
	int flags;
	int inq;		/* as TCP_INQ has it, or -1 */
};

static struct {
	struct side tcp, sdp;
	long patience_ms;
	bool closing;		/* an end has been shut down or closed */
	bool deaf[2];		/* it answers bytes by a reset */
	int shut[2];
	bool urgent;		/* FIONREAD may not show what has arrived */
	bool acted[2];		/* since the last rest */
	int mask[2];		/* poll() at the last rest */
} run;

static struct {
	char *pattern;
	int file;
	int pipe[2];
	char *bufs[2];
} data;

static char difference[200];

static bool __attribute__((format(printf, 3, 4)))
same(long tcp, long sdp, const char *format, ...)
{
	char what[80];
	va_list args;

	if (tcp == sdp)
		return true;
	va_start(args, format);
	OK(vsnprintf(what, sizeof(what), format, args));
	va_end(args);
	OK(snprintf(difference, sizeof(difference),
		    "%s is %ld (%#lx) on TCP, and %ld (%#lx) on SDP",
		    what, tcp, tcp, sdp, sdp));
	return false;
}

static int roomy_socket(int policy)
{
	int fd = socket_with_policy(AF_INET, policy);

	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, BUFFER);
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, BUFFER);
	/* A window of one segment would overrule SO_RCVLOWAT. */
	set_option(fd, SOL_TCP, TCP_MAXSEG, 8192);
	set_option(fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	return fd;
}

static struct end new_end(int fd)
{
	set_timeout(fd, SO_SNDTIMEO, run.patience_ms);
	set_timeout(fd, SO_RCVTIMEO, run.patience_ms);
	return (struct end){ .fd = fd, .epoll = new_epoll(fd, NEWS | EPOLLET) };
}

static struct side open_side(int client_policy, int server_policy, char *buf)
{
	int listener = listen_on(roomy_socket(server_policy), HOST4);
	struct pair p = join(roomy_socket(client_policy), listener, HOST4);

	OK(close(listener));
	return (struct side){ { new_end(p.a), new_end(p.b) }, buf };
}

static int close_end(struct end *end)
{
	int fd = end->fd;

	end->fd = -1;
	OK(close(end->epoll));
	return close(fd);
}

static bool is_open(int i)
{
	return run.tcp.end[i].fd >= 0;
}

static int state_of(int fd)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	OK(getsockopt(fd, SOL_TCP, TCP_INFO, &info, &len));
	return info.tcpi_state;
}

/* After a reset, the send queue's counts mean nothing. */
static bool has_ended(int fd)
{
	return state_of(fd) == TCP_CLOSE;
}

/* After SHUT_RD, poll() does not show that the peer's FIN has come. */
static bool awaits_fin(int fd)
{
	int state = state_of(fd);

	return state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 ||
	       state == TCP_FIN_WAIT2;
}

static bool tcp_is_at_rest(void)
{
	bool rest = true;

	for (int i = 0; i < 2; i++) {
		int fd = run.tcp.end[i].fd;

		if (!is_open(i))
			continue;
		set_option(fd, SOL_TCP, TCP_QUICKACK, 1);
		rest &= has_ended(fd) || !ioctl_value(fd, SIOCOUTQ);
	}
	return rest;
}

static bool same_ioctl(int i, unsigned long request, const char *name)
{
	return same(ioctl_value(run.tcp.end[i].fd, request),
		    ioctl_value(run.sdp.end[i].fd, request),
		    "%s of end %d", name, i);
}

/* The wake-ups come first, since an ioctl could stand in for one. */
static bool same_state(int i, bool drained)
{
	struct end *tcp = &run.tcp.end[i], *sdp = &run.sdp.end[i];
	int mask = poll_now(tcp->fd);
	unsigned int due;

	tcp->edges |= next_events(tcp->epoll, 0);
	sdp->edges |= next_events(sdp->epoll, 0);
	due = run.acted[i] ? 0 : tcp->edges & mask & ~run.mask[i];

	if (!same(mask, poll_now(sdp->fd), "poll() of end %d", i) ||
	    !same(due, sdp->edges & due, "the edge at end %d", i) ||
	    !same_ioctl(i, FIONREAD, "FIONREAD") ||
	    !same_ioctl(i, SIOCATMARK, "SIOCATMARK") ||
	    !same(awaits_fin(tcp->fd), awaits_fin(sdp->fd),
		  "the wait for FIN at end %d", i) ||
	    !same(has_ended(tcp->fd), has_ended(sdp->fd), "CLOSE at end %d", i))
		return false;
	return !drained || has_ended(tcp->fd) ||
	       (same_ioctl(i, SIOCOUTQ, "SIOCOUTQ") &&
		same_ioctl(i, SIOCOUTQNSD, "SIOCOUTQNSD"));
}

static bool come_to_rest(bool drained)
{
	long deadline = now_ms() + run.patience_ms;

	WAIT_UNTIL(tcp_is_at_rest());
	while ((is_open(0) && !same_state(0, drained)) ||
	       (is_open(1) && !same_state(1, drained)))
		if (!pause_before(deadline))
			return false;

	for (int i = 0; i < 2; i++) {
		run.tcp.end[i].edges = 0;
		run.sdp.end[i].edges = 0;
		run.acted[i] = false;
		if (is_open(i))
			run.mask[i] = poll_now(run.tcp.end[i].fd);
	}
	return true;
}

static long send_once(const struct end *end, const struct step *step, long len)
{
	off_t pos = end->sent;

	if (step->action == DO_SENDFILE)
		return sendfile(end->fd, data.file, &pos, len);
	return send(end->fd, data.pattern + pos, len, step->what);
}

/* A send may be short, but then the socket has to become writable. */
static long send_all(struct end *end, const struct step *step)
{
	struct pollfd room = { .fd = end->fd, .events = POLLOUT };
	long done = 0;

	do {
		long len = send_once(end, step, step->size - done);

		if (len < 0 &&
		    (errno != EAGAIN || !(step->what & MSG_DONTWAIT)))
			return done ?: len;
		if (len > 0) {
			done += len;
			end->sent += len;
		}
	} while (done < step->size && OK(poll(&room, 1, (int)run.patience_ms)));
	return done;
}

static long receive(int fd, char *buf, long len, int flags, struct outcome *out)
{
	struct cmsghdr control[4];
	struct iovec vec = { buf, len };
	struct msghdr msg = {
		.msg_iov = &vec, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	long result = recvmsg(fd, &msg, flags);

	if (result < 0)
		return result;
	out->flags = msg.msg_flags;
	if (msg.msg_controllen && !(flags & MSG_WAITALL))
		memcpy(&out->inq, CMSG_DATA(control), sizeof(out->inq));
	return result;
}

static long splice_all(int fd, char *buf, long size)
{
	long done = 0;

	while (done < size) {
		long len = splice(fd, NULL, data.pipe[1], NULL, size - done, 0);

		if (len <= 0)
			return done ?: len;
		CHECK_EQ(read(data.pipe[0], buf + done, len), len);
		done += len;
	}
	return done;
}

/* Returns a bit for each id, or -1 if one came twice. */
static long read_notices(int fd)
{
	struct notice notice;
	long ids = 0;

	while (take_notice(fd, &notice))
		for (unsigned int id = notice.first; id <= notice.last; id++)
			ids |= id > 62 || (ids & 1L << id) ? -1 : 1L << id;
	return ids;
}

static long call(struct side *side, const struct step *step,
		 struct outcome *out)
{
	struct end *end = &side->end[step->end];
	int fd = end->fd, value = (int)step->size;

	switch (step->action) {
	case DO_SEND:
	case DO_SENDFILE:
		return send_all(end, step);
	case DO_RECV:
		return receive(fd, side->buf, step->size,
			       step->what | MSG_DONTWAIT, out);
	case DO_AWAIT:
		return receive(fd, side->buf, step->size, MSG_WAITALL, out);
	case DO_SPLICE:
		return splice_all(fd, side->buf, step->size);
	case DO_NOTICES:
		return read_notices(fd);
	case DO_ERROR:
		return socket_error(fd);
	case DO_SOCKET_OPTION:
		return try_option(fd, SOL_SOCKET, step->what, value);
	case DO_TCP_OPTION:
		return try_option(fd, SOL_TCP, step->what, value);
	case DO_SHUTDOWN:
		return shutdown(fd, step->what);
	case DO_ABORT:
		set_linger(fd, 0);
		return close_end(end);
	case DO_CLOSE:
		return close_end(end);
	default:
		return 0;
	}
}

static struct outcome outcome_of(struct side *side, const struct step *step)
{
	struct outcome out = { .inq = -1, .signals = -signals_caught(SIGPIPE) };

	out.result = call(side, step, &out);
	out.error = out.result < 0 ? errno : 0;
	out.signals += signals_caught(SIGPIPE);
	return out;
}

static bool same_bytes(long len)
{
	for (long i = memcmp(run.tcp.buf, run.sdp.buf, len) ? 0 : len;
	     i < len; i++)
		if (!same(run.tcp.buf[i], run.sdp.buf[i], "byte %ld", i))
			return false;
	return true;
}

static bool same_outcome(const struct step *step)
{
	struct outcome tcp = outcome_of(&run.tcp, step);
	struct outcome sdp = outcome_of(&run.sdp, step);
	bool reads = step->action >= DO_RECV && step->action <= DO_SPLICE &&
		     !(step->what & MSG_TRUNC) && tcp.result > 0;

	return same(tcp.error, sdp.error, "errno") &&
	       same(tcp.result, sdp.result, "the result") &&
	       same(tcp.signals, sdp.signals, "the count of SIGPIPE") &&
	       same(tcp.flags, sdp.flags, "msg_flags") &&
	       same(tcp.inq, sdp.inq, "TCP_INQ") &&
	       (!reads || same_bytes(tcp.result));
}

static void disturb(const struct step *step)
{
	long deadline = now_ms() + ATTACH_MS;

	if (step->action == DO_KILL) {
		disarm_kill();
		arm_kill_at(step->size);
	} else if (step->action == DO_IDLE) {
		set_sysctl("idle_ms", 1);
		usleep(step->size);
		set_sysctl("idle_ms", MAX_IDLE_MS);
	} else if (!run.closing) {
		while (!has_link(run.sdp.end[step->end].fd) &&
		       pause_before(deadline))
			;
	}
}

static long least(long a, long b)
{
	return a < b ? a : b;
}

/* Cuts @step to what TCP gives a sure result for. Returns false to skip it. */
static bool fit(struct step *step)
{
	const struct end *end = &run.tcp.end[step->end];

	switch (step->action) {
	case DO_SEND:
	case DO_SENDFILE:
		if (run.deaf[!step->end]) {
			step->size = least(step->size, LAST_WORDS);
			/* TCP would announce a byte that it then refuses. */
			step->what &= ~MSG_OOB;
		}
		return end->sent + step->size <= LOCKSTEP_BYTES;
	case DO_AWAIT:
	case DO_SPLICE:
		WAIT_UNTIL(tcp_is_at_rest());
		step->size = least(step->size, ioctl_value(end->fd, FIONREAD));
		/* Either could sleep, at the mark or below the low water. */
		return step->size && !run.urgent &&
		       get_option(end->fd, SOL_SOCKET, SO_RCVLOWAT) == 1;
	default:
		return true;
	}
}

static bool may_race(const struct step *step)
{
	if (run.closing)
		return false;
	switch (step->action) {
	case DO_SEND:
		return !(step->what & MSG_OOB);
	case DO_SENDFILE:
	case DO_AWAIT:
	case DO_SPLICE:
	case DO_TCP_OPTION:
	case DO_SHUTDOWN:
		return true;
	case DO_SOCKET_OPTION:
		return step->what != SO_OOBINLINE;
	default:
		return false;
	}
}

static void note(const struct step *step)
{
	int i = step->end;

	run.acted[i] = true;
	run.urgent |= step->action == DO_SEND && (step->what & MSG_OOB);
	if (step->action == DO_SHUTDOWN)
		run.shut[i] |= step->what + 1;
	run.deaf[i] = !is_open(i) || run.shut[i] == SHUT_RDWR + 1;
	run.closing |= run.shut[i] || !is_open(i);
}

static bool take_step(struct step step)
{
	bool drained = run.urgent || step.action == DO_DRAIN ||
		       step.action == DO_NOTICES;
	bool refuses = step.action == DO_SHUTDOWN && step.what == SHUT_RDWR;

	if (step.action >= DO_ATTACH) {
		disturb(&step);
		return true;
	}
	if (!is_open(step.end) || !fit(&step))
		return true;
	if ((refuses || !may_race(&step)) && !come_to_rest(drained))
		return false;
	if (!same_outcome(&step))
		return false;
	note(&step);
	return true;
}

static void begin(struct policies policies, long patience_ms)
{
	if (!data.pattern) {
		data.pattern = new_pattern(0, LOCKSTEP_BYTES);
		data.file = new_pattern_file(LOCKSTEP_BYTES);
		data.bufs[0] = new_buffer(LOCKSTEP_BYTES);
		data.bufs[1] = new_buffer(LOCKSTEP_BYTES);
		OK(pipe(data.pipe));
		catch_signal(SIGPIPE, SA_RESTART);
	}
	memset(&run, 0, sizeof(run));
	run.patience_ms = patience_ms;
	run.tcp = open_side(PLAIN_TCP, PLAIN_TCP, data.bufs[0]);
	run.sdp = open_side(policies.client, policies.server, data.bufs[1]);
}

static void finish_run(void)
{
	disarm_kill();
	for (int i = 0; i < 2; i++) {
		if (run.sdp.end[i].fd >= 0)
			OK(close_end(&run.sdp.end[i]));
		if (run.tcp.end[i].fd >= 0)
			OK(close_end(&run.tcp.end[i]));
	}
}

const char *run_in_lockstep(struct policies policies, const struct step *steps,
			    int *count, long patience_ms)
{
	bool alike = true;
	int taken = 0;

	begin(policies, patience_ms);
	while (alike && taken < *count)
		alike = take_step(steps[taken++]);
	alike = alike && come_to_rest(run.urgent);
	finish_run();
	*count = taken;
	return alike ? NULL : difference;
}

void print_step(const struct step *step)
{
	static const char *const names[] = {
		[DO_SEND] = "send", [DO_SENDFILE] = "sendfile",
		[DO_RECV] = "recv", [DO_AWAIT] = "await",
		[DO_SPLICE] = "splice", [DO_NOTICES] = "notices",
		[DO_ERROR] = "error", [DO_SOCKET_OPTION] = "SOL_SOCKET",
		[DO_TCP_OPTION] = "SOL_TCP", [DO_SHUTDOWN] = "shutdown",
		[DO_CLOSE] = "close", [DO_ABORT] = "abort",
		[DO_DRAIN] = "drain", [DO_ATTACH] = "attach",
		[DO_IDLE] = "idle", [DO_KILL] = "kill",
	};

	printf("  end %d: %-10s %#9x %ld\n", step->end, names[step->action],
	       step->what, step->size);
}
