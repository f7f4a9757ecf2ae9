// SPDX-License-Identifier: GPL-2.0
/* Finds libsdp.so and puts it into LD_PRELOAD. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "library.h"

static bool find_beside_self(char path[PATH_MAX])
{
	char self[PATH_MAX];

	return realpath("/proc/self/exe", self) &&
	       snprintf(path, PATH_MAX, "%s/" LIBRARY,
			dirname(self)) < PATH_MAX &&
	       !access(path, R_OK);
}

/* The command will report the faults of the rule file; once is enough. */
static void *load_quietly(void)
{
	int saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	void *handle;

	close(STDERR_FILENO);
	handle = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	if (saved_stderr >= 0) {
		dup2(saved_stderr, STDERR_FILENO);
		close(saved_stderr);
	}
	return handle;
}

/* Only the loader knows its whole path, ld.so.cache included. */
static bool find_by_loader(char path[PATH_MAX])
{
	void *handle = load_quietly();
	struct link_map *map;
	bool found;

	if (!handle)
		return false;
	found = !dlinfo(handle, RTLD_DI_LINKMAP, &map) &&
		realpath(map->l_name, path);
	dlclose(handle);
	return found;
}

static bool is_listed(const char *list, const char *path)
{
	while (*list) {
		size_t len = strcspn(list, LIBRARY_SEPARATORS);

		if (len == strlen(path) && !strncmp(list, path, len))
			return true;
		list += len + strspn(list + len, LIBRARY_SEPARATORS);
	}
	return false;
}

static int append(const char *path)
{
	const char *old = getenv("LD_PRELOAD");
	char *list;
	int error;

	if (!old || !*old)
		return setenv("LD_PRELOAD", path, 1);
	if (is_listed(old, path))
		return 0;

	if (asprintf(&list, "%s:%s", old, path) < 0)
		return -1;
	error = setenv("LD_PRELOAD", list, 1);
	free(list);
	return error;
}

/* These say why, if they fail. */
bool library_find(char path[PATH_MAX])
{
	if (!find_beside_self(path) && !find_by_loader(path))
		warnx("no libsdp.so beside sdpctl or on the loader's path");
	else if (strpbrk(path, LIBRARY_SEPARATORS))
		warnx("LD_PRELOAD cannot take the blank or colon in %s", path);
	else
		return true;
	return false;
}

bool library_preload(void)
{
	char path[PATH_MAX];

	if (!library_find(path))
		return false;
	if (!append(path))
		return true;
	warn("LD_PRELOAD");
	return false;
}
