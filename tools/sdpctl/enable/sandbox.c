// SPDX-License-Identifier: GPL-2.0
/* What a service's sandbox does to a file of the host's. */
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/memory.h"
#include "sandbox.h"

/* Returns the length of @folder if @path is in it or is it, and else 0. */
static size_t covers(const char *folder, const char *path)
{
	char real[PATH_MAX];
	size_t length;

	if (!realpath(folder + strspn(folder, "-+"), real))
		return 0;
	length = strlen(real);
	if (strncmp(path, real, length) != 0)
		return 0;
	return length == 1 || strchr("/", path[length]) ? length : 0;
}

/* The best of covers() in a setting, whose items are or start with paths. */
static size_t setting_covers(json_object *unit, const char *setting,
			     const char *path)
{
	const char *ours = must_format("-%s", path);
	json_object *items = fact(unit, setting);
	size_t best = 0;

	for (size_t i = 0; i < list_length(items); i++) {
		json_object *item = list_item(items, i);
		const char *folder = list_length(item) ? list_text(item, 0) :
							 list_text(items, i);

		/* The line that sdpctl adds must not make itself needless. */
		if (!strcmp(setting, "ExecPaths") && !strcmp(folder, ours))
			continue;
		/* A bind mount counts if it keeps the path as it is. */
		if (!strncmp(setting, "Bind", strlen("Bind")) &&
		    strcmp(folder, list_text(item, 1)) != 0)
			continue;
		if (covers(folder, path) > best)
			best = covers(folder, path);
	}
	return best;
}

static bool is_bound(json_object *unit, const char *path)
{
	return setting_covers(unit, "BindPaths", path) ||
	       setting_covers(unit, "BindReadOnlyPaths", path);
}

const char *sandbox_hides_from_root(json_object *unit, const char *path)
{
	const char *root = fact_text(unit, "RootDirectory");

	if (is_bound(unit, path))
		return NULL;
	if (*fact_text(unit, "RootImage"))
		return "RootImage=";
	if (*root && access(must_format("%s%s", root, path), F_OK))
		return "RootDirectory=";
	if (setting_covers(unit, "TemporaryFileSystem", path))
		return "TemporaryFileSystem=";
	return NULL;
}

/* Groups are not looked into: whatever one may do passes. */
static bool is_closed_to_user(json_object *unit, const char *path)
{
	const struct passwd *user = getpwnam(fact_text(unit, "User"));
	char *part = must_format("%s", path);
	struct stat status;

	if (!*fact_text(unit, "User") || fact_is(unit, "User", "0") ||
	    (user && !user->pw_uid))
		return false;
	for (; *part; *strrchr(part, '/') = '\0')
		if (!stat(part, &status) &&
		    !(user && status.st_uid == user->pw_uid) &&
		    !(status.st_mode & (S_IRWXG | S_IRWXO)))
			return true;
	return false;
}

const char *sandbox_hides(json_object *unit, const char *path)
{
	bool hides_homes = fact_is(unit, "ProtectHome", "yes") ||
			   (fact_is(unit, "ProtectHome", "tmpfs") &&
			    !is_bound(unit, path));

	if (hides_homes && (covers("/home", path) || covers("/root", path) ||
			    covers("/run/user", path)))
		return "ProtectHome=";
	if (fact_holds(unit, "PrivateTmp") && !is_bound(unit, path) &&
	    (covers("/tmp", path) || covers("/var/tmp", path)))
		return "PrivateTmp=";
	if (setting_covers(unit, "InaccessiblePaths", path))
		return "InaccessiblePaths=";
	if (is_closed_to_user(unit, path))
		return "User=";
	return sandbox_hides_from_root(unit, path);
}

bool sandbox_forbids_exec(json_object *unit, const char *path)
{
	return setting_covers(unit, "NoExecPaths", path) >
	       setting_covers(unit, "ExecPaths", path);
}
