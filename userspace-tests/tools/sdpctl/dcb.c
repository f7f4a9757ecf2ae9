// SPDX-License-Identifier: GPL-2.0
/* A driver's DCB to preload: PFC="eth0=8" gives eth0 priority 3. */
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct reply {
	struct nlmsghdr header;
	struct dcbmsg dcb;
	struct rtattr name_header;
	char name[16];
	struct rtattr ieee, ets_header;
	char ets[RTA_ALIGN(sizeof(struct ieee_ets))];
	struct rtattr pfc_header;
	unsigned char pfc[sizeof(struct ieee_pfc)];
};

static struct reply reply;

ssize_t send(int fd, const void *data, size_t length, int flags)
{
	const struct nlmsghdr *header = data;
	const struct dcbmsg *dcb = NLMSG_DATA(header);
	const struct rtattr *attribute = (const struct rtattr *)(dcb + 1);
	const char *name = RTA_DATA(attribute);
	const char *setting = strstr(getenv("PFC") ?: "", name);

	(void)fd;
	(void)flags;
	if (header->nlmsg_type != RTM_GETDCB || header->nlmsg_len != length ||
	    dcb->cmd != DCB_CMD_IEEE_GET ||
	    attribute->rta_type != DCB_ATTR_IFNAME)
		abort();
	reply = (struct reply){
		.header.nlmsg_len = sizeof(reply),
		.header.nlmsg_type = setting ? RTM_GETDCB : NLMSG_ERROR,
		.name_header = { RTA_SPACE(sizeof(reply.name)),
				 DCB_ATTR_IFNAME },
		.ieee = { RTA_SPACE(RTA_SPACE(sizeof(reply.ets)) +
				    RTA_SPACE(sizeof(reply.pfc))),
			  DCB_ATTR_IEEE },
		.ets_header = { RTA_LENGTH(sizeof(struct ieee_ets)),
				DCB_ATTR_IEEE_ETS },
		.pfc_header = { RTA_SPACE(sizeof(reply.pfc)),
				DCB_ATTR_IEEE_PFC },
		.pfc = { IEEE_8021QAZ_MAX_TCS, !setting ? 0 :
			 strtol(strchr(setting, '=') + 1, NULL, 0) },
	};
	return (ssize_t)length;
}

ssize_t recv(int fd, void *data, size_t length, int flags)
{
	(void)fd;
	(void)flags;
	if (length < sizeof(reply))
		abort();
	memcpy(data, &reply, sizeof(reply));
	return sizeof(reply);
}
