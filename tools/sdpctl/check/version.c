// SPDX-License-Identifier: GPL-2.0
/* sdpctl --version: its own, the modules', and what a mismatch means. */
#include <stdio.h>
#include <stdlib.h>

#include "../common/cli.h"
#include "../common/json.h"
#include "../upgrade/module.h"
#include "../sdpctl.h"
#include "check.h"

static void add_build(json_object *root, const char *key,
		      const struct build *build)
{
	json_object *item;

	if (!*build->version.s) {
		json_add_string(root, key, NULL);
		return;
	}
	item = json_add_object(root, key);
	json_add_string(item, "version", build->version.s);
	json_add_string(item, "srcversion",
			*build->source.s ? build->source.s : NULL);
}

static void print_json(const struct versions *versions,
		       const struct report *report)
{
	json_object *root = json_new(), *peers;

	json_add_string(root, "sdpctl", cli_version_number);
	add_build(root, "loaded", &versions->loaded);
	add_build(root, "installed", &versions->installed);
	peers = json_add_array(root, "peers");
	for (size_t i = 0; i < versions->nr_peers; i++) {
		json_object *item = json_add_object(peers, NULL);

		json_add_string(item, "version", versions->peers[i].version.s);
		json_add_string(item, "address", versions->peers[i].address.s);
		json_add_count(item, "count", versions->peers[i].count);
	}
	report_add_json(report, root);
	json_flush(root);
}

static void print_build(const char *title, const struct build *build)
{
	printf("%-18s%s\n", title,
	       *build->version.s ? text_escape(build->version.s).s : "none");
}

static void print_text(const struct versions *versions,
		       const struct report *report)
{
	cli_version();
	print_build("Loaded module:", &versions->loaded);
	print_build("Installed module:", &versions->installed);
	for (size_t i = 0; i < versions->nr_peers; i++)
		printf("%-18s%s on %s\n", i ? "" : "Peers' modules:",
		       versions->peers[i].version.s,
		       peer_group_text(&versions->peers[i]).s);
	if (*versions->loaded.version.s && !versions->nr_peers)
		printf("%-18sunknown until a connection uses RDMA\n",
		       "Peers' modules:");

	for (size_t i = 0; i < report->count; i++) {
		if (report->findings[i].status == OK)
			continue;
		putchar('\n');
		report_print_finding(&report->findings[i]);
	}
}

int version_main(void)
{
	struct report report = { .subject = text_format("This host") };
	struct versions versions;

	versions_read(&versions);
	check_versions(&report, &versions, *versions.loaded.version.s);
	if (cli_json)
		print_json(&versions, &report);
	else
		print_text(&versions, &report);
	report_free(&report);
	versions_free(&versions);
	return EXIT_SUCCESS;
}
