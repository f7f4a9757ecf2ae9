// SPDX-License-Identifier: GPL-2.0
/* The check of priority flow control, for drivers that report it by DCB. */
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "../common/fabric.h"
#include "../common/host.h"
#include "check.h"

#define LOWER_PREFIX	"lower_"
#define REPLY_MAX	8192

/* By default, a ToS's first three bits are its priority. */
#define PRIORITY_SHIFT	5

static const struct rtattr *find(const void *start, int length, int type)
{
	const struct rtattr *attribute = start;

	for (; RTA_OK(attribute, length);
	     attribute = RTA_NEXT(attribute, length))
		if ((attribute->rta_type & NLA_TYPE_MASK) == type)
			return attribute;
	return NULL;
}

static int parse_reply(const struct nlmsghdr *reply, ssize_t length)
{
	const size_t start = NLMSG_SPACE(sizeof(struct dcbmsg));
	const struct rtattr *found;

	if (length < (ssize_t)start || reply->nlmsg_type != RTM_GETDCB)
		return -1;
	found = find((const char *)reply + start, (int)(length - start),
		     DCB_ATTR_IEEE);
	if (found)
		found = find(RTA_DATA(found), (int)RTA_PAYLOAD(found),
			     DCB_ATTR_IEEE_PFC);
	if (!found || RTA_PAYLOAD(found) < sizeof(struct ieee_pfc))
		return -1;
	return ((const __u8 *)RTA_DATA(found))[offsetof(struct ieee_pfc,
							pfc_en)];
}

/* Returns a bit for each priority that has PFC, or -1 if that is not shown. */
static int read_priorities(const char *name)
{
	struct {
		struct nlmsghdr header;
		struct dcbmsg dcb;
		struct rtattr attribute;
		char name[IFNAMSIZ];
	} request = {
		.header = { sizeof(request), RTM_GETDCB, NLM_F_REQUEST, 0, 0 },
		.dcb.cmd = DCB_CMD_IEEE_GET,
		.attribute = { RTA_LENGTH(IFNAMSIZ), DCB_ATTR_IFNAME },
	};
	struct nlmsghdr reply[REPLY_MAX / sizeof(struct nlmsghdr)];
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	ssize_t length = -1;

	if (fd < 0)
		return -1;
	memcpy(request.name, name, strnlen(name, IFNAMSIZ - 1));
	/* The kernel has answered by the time that send() returns. */
	if (send(fd, &request, sizeof(request), 0) > 0)
		length = recv(fd, reply, sizeof(reply), MSG_DONTWAIT);
	close(fd);
	return parse_reply(reply, length);
}

static struct text list_priorities(int priorities)
{
	struct text list = { "" };

	for (int i = 0; i < IEEE_8021QAZ_MAX_TCS; i++)
		if (priorities & 1 << i)
			list = text_format("%s%s%d", list.s,
					   *list.s ? ", " : "", i);
	return list;
}

static void check_link(struct report *report, const struct port *port,
		       const char *name)
{
	int tos = (int)host_number(port->cm_folder.s, "default_roce_tos");
	int priorities = read_priorities(name);

	if (priorities < 0)
		return;
	if (!priorities) {
		report_add(report, NOTE, "%s has no priority flow control",
			   name);
		report_fix(report,
			   "unless the fabric has ECN or pause frames, congestion loses packets, and each loss stalls a link; see dcb-pfc(8)");
	} else if (priorities & 1 << (tos >> PRIORITY_SHIFT & 7)) {
		report_add(report, OK, "%s has priority flow control for %s",
			   name, list_priorities(priorities).s);
	} else {
		report_add(report, NOTE,
			   "%s has priority flow control only for %s", name,
			   list_priorities(priorities).s);
		report_fix(report,
			   "unless that is done, give links a ToS that the fabric maps to such a priority");
		report_command(report,
			       "mkdir -p %s/%s && echo %d >%s/default_roce_tos",
			       CM_SETTINGS, port->device.s,
			       (ffs(priorities) - 1) << PRIORITY_SHIFT,
			       port->cm_folder.s);
	}
}

/* A VLAN's card is among the port's interfaces, but a bond's need not be. */
void check_pfc(struct report *report, const struct port *port,
	       const struct interface *interface)
{
	glob_t names;

	report->check = "pfc";
	if (!host_has(interface->folder.s, "bonding")) {
		check_link(report, port, interface->name.s);
		return;
	}
	host_list(interface->folder.s, LOWER_PREFIX "*", &names);
	for (size_t i = 0; i < names.gl_pathc; i++)
		check_link(report, port,
			   names.gl_pathv[i] + strlen(LOWER_PREFIX));
	globfree(&names);
}
