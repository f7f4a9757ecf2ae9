// SPDX-License-Identifier: GPL-2.0
/* Finds the versions of the loaded module, the installed one and the peers'. */
#include <libkmod.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "../links/links.h"
#include "module.h"

/* The one version that did not name itself. */
#define NAMELESS "0.1"

struct build module_loaded(void)
{
	struct build build = {
		.version = host_read(MODULE_FOLDER, "version"),
		.source = host_read(MODULE_FOLDER, "srcversion"),
	};

	if (!*build.version.s && host_has(MODULE_FOLDER, "initstate"))
		build.version = text_format(NAMELESS);
	return build;
}

static void read_file(struct build *build, const struct kmod_module *module)
{
	struct kmod_list *info = NULL, *entry;

	if (kmod_module_get_info(module, &info) <= 0)
		return;
	build->version = text_format(NAMELESS);
	kmod_list_foreach(entry, info) {
		const char *key = kmod_module_info_get_key(entry);
		const char *value = kmod_module_info_get_value(entry) ?: "";

		if (!strcmp(key, "version"))
			build->version = text_format("%s", value);
		else if (!strcmp(key, "srcversion"))
			build->source = text_format("%s", value);
	}
	kmod_module_info_free_list(info);
}

static void read_installed(struct versions *versions)
{
	struct text folder = text_format("/lib/modules/%s", versions->kernel.s);
	const char *const no_configuration[] = { NULL };
	struct kmod_module *module;
	struct kmod_ctx *kmod;

	versions->has_modules = host_has(folder.s, "modules.dep");
	kmod = must(kmod_new(host_path(folder.s).s, no_configuration));
	kmod_set_log_priority(kmod, 0);
	if (!kmod_module_new_from_name(kmod, MODULE_NAME, &module)) {
		read_file(&versions->installed, module);
		kmod_module_unref(module);
	}
	kmod_unref(kmod);
}

static int by_peer(const void *left, const void *right)
{
	const struct link_row *a = left, *b = right;

	return strverscmp(a->peer_version, b->peer_version) ?:
	       strverscmp(a->peer.address, b->peer.address);
}

static void read_peers(struct versions *versions)
{
	struct peer_group *group = NULL;
	struct link_list list;

	if (!links_read(&list) || !list.count)
		return;
	qsort(list.rows, list.count, sizeof(*list.rows), by_peer);
	for (size_t i = 0; i < list.count; i++) {
		const struct link_row *row = &list.rows[i];

		if (!*row->peer_version || (i && !by_peer(row - 1, row)))
			continue;
		if (!group ||
		    strcmp(group->version.s, row->peer_version) != 0) {
			group = APPEND(versions->peers, versions->nr_peers);
			group->version = text_format("%s", row->peer_version);
			group->address = text_format("%s", row->peer.address);
		}
		group->count++;
	}
	free(list.rows);
}

struct text peer_group_text(const struct peer_group *group)
{
	if (group->count == 1)
		return group->address;
	return text_format("%s and %zu more", group->address.s,
			   group->count - 1);
}

void versions_read(struct versions *versions)
{
	struct utsname system;

	uname(&system);
	*versions = (struct versions){
		.loaded = module_loaded(),
		.kernel = text_format("%s", system.release),
	};
	read_installed(versions);
	read_peers(versions);
}

void versions_free(struct versions *versions)
{
	free(versions->peers);
}
