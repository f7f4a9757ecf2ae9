// SPDX-License-Identifier: GPL-2.0
/* The seccomp filter that hands socket calls to the supervisor. */
#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/filter.h>

#include "../libsdp/convert.h"
#include "filter.h"

/*
 * libseccomp 2.5 cannot ask for WAIT_KILLABLE_RECV, so it only compiles the
 * filter. That flag keeps signals from interrupting a call that is being
 * served. SPEC_ALLOW spares the program a sandbox's costly mitigations.
 */
static int load(const struct sock_fprog *program)
{
	int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				    SECCOMP_FILTER_FLAG_NEW_LISTENER |
				    SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
				    SECCOMP_FILTER_FLAG_SPEC_ALLOW, program);

	return listener < 0 ? -errno : listener;
}

/* The kernel checks the flags before it looks for the program. */
bool filter_supported(void)
{
	return load(NULL) == -EFAULT;
}

static int trap_socket(scmp_filter_ctx filter, int domain)
{
	/* The arguments are ints: the upper halves may hold anything. */
	return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socket), 2,
				SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, domain),
				SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK,
					SOCK_STREAM));
}

static int trap(scmp_filter_ctx filter, int call)
{
	return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, call, 0);
}

/* Any other send goes by without the supervisor. */
static int trap_fast_open(scmp_filter_ctx filter, int call, int flags_index)
{
	return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, call, 1,
				SCMP_CMP(flags_index, SCMP_CMP_MASKED_EQ,
					 MSG_FASTOPEN, MSG_FASTOPEN));
}

static bool describe(scmp_filter_ctx filter, bool with_rules)
{
	/* By default, a program of another architecture would be killed. */
	if (seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW) ||
	    trap_socket(filter, AF_INET) || trap_socket(filter, AF_INET6))
		return false;

	return !with_rules || (!trap(filter, SCMP_SYS(listen)) &&
			       !trap(filter, SCMP_SYS(connect)) &&
			       !trap_fast_open(filter, SCMP_SYS(sendto), 3) &&
			       !trap_fast_open(filter, SCMP_SYS(sendmsg), 2) &&
			       !trap_fast_open(filter, SCMP_SYS(sendmmsg), 3));
}

/* Returns the size of the code in bytes, or -1. */
static ssize_t compile(bool with_rules, struct sock_filter *code, size_t size)
{
	int fd = memfd_create("filter", MFD_CLOEXEC);
	scmp_filter_ctx filter;
	ssize_t len = -1;

	if (fd < 0)
		return -1;
	filter = seccomp_init(SCMP_ACT_ALLOW);
	if (filter && describe(filter, with_rules) &&
	    !seccomp_export_bpf(filter, fd))
		len = pread(fd, code, size, 0);
	seccomp_release(filter);
	close(fd);
	return len;
}

/*
 * Traps socket(), and @with_rules also the calls that listen or connect, in
 * this process and its descendants. Returns the descriptor on which they
 * arrive, or -errno.
 */
int filter_install(bool with_rules)
{
	struct sock_filter code[BPF_MAXINSNS];
	ssize_t len = compile(with_rules, code, sizeof(code));

	if (len < 0)
		return -ENOMEM;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -errno;
	return load(&(struct sock_fprog){ len / sizeof(code[0]), code });
}
