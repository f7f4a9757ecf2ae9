// SPDX-License-Identifier: GPL-2.0
#include <time.h>
#include <linux/errqueue.h>

#include "harness.h"

bool take_notice(int fd, struct notice *notice)
{
	bool v6 = local_name(fd).sa.sa_family == AF_INET6;
	struct cmsghdr control[8];
	struct msghdr msg = {
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t result = recvmsg(fd, &msg, MSG_ERRQUEUE);
	struct sock_extended_err error;

	if (result) {
		FAILS(result, EAGAIN);
		return false;
	}
	CHECK_EQ(msg.msg_flags, MSG_ERRQUEUE);
	CHECK_GE(msg.msg_controllen, CMSG_LEN(sizeof(error)));
	CHECK_EQ(control->cmsg_level, v6 ? SOL_IPV6 : SOL_IP);
	CHECK_EQ(control->cmsg_type, v6 ? IPV6_RECVERR : IP_RECVERR);
	memcpy(&error, CMSG_DATA(control), sizeof(error));
	CHECK_EQ(error.ee_origin, SO_EE_ORIGIN_ZEROCOPY);
	CHECK_EQ(error.ee_errno, 0);
	CHECK_LE(error.ee_info, error.ee_data);
	*notice = (struct notice){
		.first = error.ee_info,
		.last = error.ee_data,
		.copied = error.ee_code == SO_EE_CODE_ZEROCOPY_COPIED,
	};
	return true;
}

struct notice wait_notice(int fd)
{
	struct notice notice;

	wait_for(fd, POLLERR);
	CHECK(take_notice(fd, &notice));
	return notice;
}

long count_notices(int fd)
{
	struct notice notice;
	long count = 0;

	while (take_notice(fd, &notice))
		count += notice.last - notice.first + 1;
	return count;
}

void wait_notices(int fd, long count)
{
	WAIT_UNTIL((count -= count_notices(fd)) <= 0);
	CHECK_EQ(count, 0);
}
