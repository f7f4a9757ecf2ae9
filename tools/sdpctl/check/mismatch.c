// SPDX-License-Identifier: GPL-2.0
/* What it means when the versions of sdpctl, modules and peers differ. */
#include <stdlib.h>
#include <string.h>

#include "../../libsdp/address.h"
#include "../common/cli.h"
#include "../links/links.h"
#include "../upgrade/module.h"
#include "check.h"

static bool differ(const char *one, const char *other)
{
	return *one && *other && strcmp(one, other) != 0;
}

static void check_loaded(struct report *report, const struct versions *versions)
{
	const char *loaded = versions->loaded.version.s;
	bool pending = !strcmp(versions->installed.version.s,
			       cli_version_number);

	report->check = "module";
	if (!differ(loaded, cli_version_number)) {
		report_add(report, OK, "ib_sdp %s%sis loaded", loaded,
			   *loaded ? " " : "");
		return;
	}
	report_add(report, WARN, "ib_sdp %s is loaded, but sdpctl is %s",
		   loaded, cli_version_number);
	report_fix(report,
		   "%s. Meanwhile services keep running, but some of sdpctl's commands may not",
		   pending ? "load the installed module" :
			     "install the same version of both");
}

static void advise_reload(struct report *report)
{
	report_fix(report,
		   "the loaded module serves until a reboot or a reload. To reload it, first stop what \"sdpctl holders\" names, or restart that on plain TCP");
	report_command(report, "modprobe -r ib_sdp && modprobe ib_sdp");
}

static void check_installed(struct report *report,
			    const struct versions *versions)
{
	const struct build *loaded = &versions->loaded;
	const struct build *installed = &versions->installed;
	const char *version = installed->version.s;

	report->check = "installed";
	if (!*version) {
		if (!versions->has_modules)
			return;
		report_add(report, NOTE,
			   "no ib_sdp is installed for Linux %s, so a reboot leaves programs on TCP",
			   versions->kernel.s);
		report_fix(report,
			   "install it; if its package is there, see \"dkms status\"");
	} else if (differ(version, loaded->version.s)) {
		report_add(report, WARN,
			   "ib_sdp %s is installed, but %s is still loaded",
			   version, loaded->version.s);
		advise_reload(report);
	} else if (differ(installed->source.s, loaded->source.s)) {
		report_add(report, WARN,
			   "the installed ib_sdp %s was built from other source than the loaded one",
			   version);
		advise_reload(report);
	} else if (!*loaded->version.s && differ(version, cli_version_number)) {
		report_add(report, WARN,
			   "ib_sdp %s is installed, but sdpctl is %s", version,
			   cli_version_number);
		report_fix(report, "install the same version of both");
	} else {
		report_add(report, OK, "ib_sdp %s is installed", version);
	}
}

/* A link is proof that the two modules speak the same protocol. */
static void judge_peer(struct report *report, const char *who,
		       const char *theirs, const char *ours)
{
	report->check = "peer_version";
	if (!differ(theirs, ours)) {
		report_add(report, OK, "ib_sdp %s runs on %s", theirs, who);
		return;
	}
	report_add(report, NOTE, "ib_sdp %s runs on %s, and %s here", theirs,
		   who, ours);
	report_fix(report,
		   "RDMA works between the two; upgrade %s when it suits you",
		   strverscmp(theirs, ours) < 0 ? "there" : "this host");
}

void check_versions(struct report *report, const struct versions *versions,
		    bool loaded)
{
	if (loaded)
		check_loaded(report, versions);
	check_installed(report, versions);
	for (size_t i = 0; i < versions->nr_peers; i++) {
		const struct peer_group *group = &versions->peers[i];

		judge_peer(report, peer_group_text(group).s, group->version.s,
			   versions->loaded.version.s);
	}
}

/* By the newest link, since the peer may just have reloaded its module. */
void check_peer_version(struct report *report, const struct in6_addr *address)
{
	struct address_text text = address_format(address);
	struct link_list list;

	links_read(&list);
	while (list.count--) {
		const struct link_row *row = &list.rows[list.count];

		if (*row->peer_version &&
		    !strcmp(row->peer.address, text.text)) {
			judge_peer(report, text.text, row->peer_version,
				   module_loaded().version.s);
			break;
		}
	}
	free(list.rows);
}
