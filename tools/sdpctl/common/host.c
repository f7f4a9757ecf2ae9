// SPDX-License-Identifier: GPL-2.0
/* The files that describe a host. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../libsdp/convert.h"
#include "host.h"

#define NO_MODULE "ib_sdp is not loaded; run \"modprobe ib_sdp\" as root"

static const char *root(void)
{
	return getenv("SDPCTL_ROOT") ?: "";
}

/* Whether our own sockets are those of the host that the files describe. */
bool host_is_ours(void)
{
	return !*root();
}

struct text host_path(const char *path)
{
	return text_format("%s%s", root(), path);
}

static struct text join(const char *folder, const char *name)
{
	return text_format("%s%s/%s", root(), folder, name);
}

bool host_has(const char *folder, const char *name)
{
	return !access(join(folder, name).s, F_OK);
}

/* Returns the first line, which is empty if the file cannot be read. */
struct text host_read(const char *folder, const char *name)
{
	FILE *file = fopen(join(folder, name).s, "re");
	struct text line = { "" };

	if (!file)
		return line;
	if (fgets(line.s, sizeof(line.s), file))
		line.s[strcspn(line.s, "\n")] = '\0';
	fclose(file);
	return line;
}

/* The number, decimal or 0x, that a file starts with; else 0. */
double host_number(const char *folder, const char *name)
{
	return strtod(host_read(folder, name).s, NULL);
}

/* The last part of a link's target. */
struct text host_link(const char *folder, const char *name)
{
	struct text target = { "" };

	if (readlink(join(folder, name).s, target.s, sizeof(target.s) - 1) < 0)
		return target;
	return text_format("%s", basename(target.s));
}

/* Finds sorted names without their directory. The caller calls globfree(). */
void host_list(const char *folder, const char *pattern, glob_t *names)
{
	*names = (glob_t){ 0 };
	glob(join(folder, pattern).s, 0, NULL, names);
	for (size_t i = 0; i < names->gl_pathc; i++) {
		const char *name = basename(names->gl_pathv[i]);

		memmove(names->gl_pathv[i], name, strlen(name) + 1);
	}
}

/* Opens a file that the module provides, or ends the program. */
FILE *host_open_module_file(const char *path)
{
	FILE *file = fopen(host_path(path).s, "re");

	if (file)
		return file;
	if (errno != ENOENT)
		err(EXIT_FAILURE, "cannot read %s", host_path(path).s);
	if (!host_has("/proc", "net"))
		errx(EXIT_FAILURE, "%s is missing; mount /proc%s",
		     host_path("/proc/net").s,
		     *root() ? " there, or unset SDPCTL_ROOT" : "");
	errx(EXIT_FAILURE, NO_MODULE);
}

/* As any program's first socket would, this may load the module. */
bool host_has_module(void)
{
	return host_has("/proc/net", "sdp") ||
	       (host_is_ours() && convert_module_present());
}

void host_need_module(void)
{
	if (!host_has_module())
		errx(EXIT_FAILURE, NO_MODULE);
}

/* Returns -1 without the module. */
long host_zcopy_threshold(void)
{
	struct text value = host_read(SYSCTL_FOLDER, "zcopy_threshold");

	return *value.s ? strtol(value.s, NULL, 10) : -1;
}
