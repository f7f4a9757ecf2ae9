// SPDX-License-Identifier: GPL-2.0
/* The files that sdpctl keeps beside a unit. It knows them by their start. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "files.h"

#define UNIT_FOLDER	"/etc/systemd/system"
#define MARK		"# Written by \"sdpctl enable\". Method: "

const char *files_path(const char *unit, enum file_kind kind)
{
	static const char *const names[FILE_KINDS] = {
		[FILE_EARLY] = "50-sdpctl.conf",
		[FILE_LATE] = "zz-sdpctl.conf",
		[FILE_VARIABLES] = "zz-sdpctl.env",
	};

	return must_format(UNIT_FOLDER "/%s.d/%s", unit, names[kind]);
}

/* Returns the text, for the caller to free, or NULL with errno set. */
char *files_read(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	if (getdelim(&text, &size, '\0', file) < 0) {
		free(text);
		text = must(strdup(""));
	}
	fclose(file);
	return text;
}

bool files_is_ours(const char *text)
{
	return text_starts_with(text, MARK);
}

char *files_compose(const char *method, const char *body)
{
	return must_format(MARK "%s\n"
			   "# Edits are lost; use \"systemctl edit\". \"sdpctl disable\" removes this file.\n"
			   "%s", method, body);
}

/* Returns NULL if there is no file, and an empty text if it is not ours. */
static const char *read_own(const char *unit, enum file_kind kind)
{
	struct text path = host_path(files_path(unit, kind));
	struct stat status;
	const char *text;

	if (lstat(path.s, &status))
		return NULL;
	if (!S_ISREG(status.st_mode))
		return "";
	text = files_read(path.s);
	if (!text)
		err(EXIT_FAILURE, "cannot read %s", path.s);
	return files_is_ours(text) ? text : "";
}

/* Returns NULL if the unit is not enabled. */
const char *files_method(const char *unit)
{
	const char *text = read_own(unit, FILE_EARLY);

	if (!text || !*text)
		return NULL;
	text += strlen(MARK);
	return must_format("%.*s", (int)strcspn(text, "\r\n"), text);
}

/* When any of the files was last changed, in microseconds. */
uint64_t files_time(const char *unit)
{
	struct stat status;

	if (stat(host_path(files_path(unit, FILE_EARLY)).s, &status))
		return 0;
	return status.st_mtim.tv_sec * 1000000ULL +
	       status.st_mtim.tv_nsec / 1000;
}

/* Adds the services with drop-ins whose names start with @prefix. */
void files_find_units(const char *prefix, bool enabled_only,
		      struct names *units)
{
	glob_t folders;

	host_list(UNIT_FOLDER, "*.service.d", &folders);
	for (size_t i = 0; i < folders.gl_pathc; i++) {
		const char *folder = folders.gl_pathv[i];
		char *unit = must_format("%.*s", (int)strlen(folder) - 2,
					 folder);

		if (text_starts_with(unit, prefix) &&
		    (!enabled_only || files_method(unit)))
			names_add(units, unit);
	}
	globfree(&folders);
}

/* Ends the program if somebody else's file is in the way. */
bool files_differ(const char *unit, char *const texts[FILE_KINDS])
{
	bool differ = false;

	for (int kind = 0; kind < FILE_KINDS; kind++) {
		const char *old = read_own(unit, kind);

		if (texts[kind] && old && !*old)
			errx(EXIT_FAILURE,
			     "%s was not written by sdpctl; move it away first",
			     files_path(unit, kind));
		differ |= strcmp(old ?: "", texts[kind] ?: "") != 0;
	}
	return differ;
}

/* systemd sees the whole file or none of it, even after a crash. */
static void replace(const char *path, const char *text)
{
	char *draft = must_format("%s.XXXXXX", path);
	int fd = mkstemp(draft), error;

	if (fd < 0)
		err(EXIT_FAILURE, "cannot write %s", path);
	if (dprintf(fd, "%s", text) < 0 || fchmod(fd, 0644) || fsync(fd) ||
	    close(fd) || rename(draft, path)) {
		error = errno;
		unlink(draft);
		errx(EXIT_FAILURE, "cannot write %s: %s", path,
		     strerror(error));
	}
}

/* The first file says that the unit is enabled, so it is changed last. */
void files_store(const char *unit, char *const texts[FILE_KINDS])
{
	struct text folder = host_path(must_format(UNIT_FOLDER "/%s.d", unit));

	umask(022);
	if (texts[FILE_EARLY] && mkdir(folder.s, 0755) && errno != EEXIST)
		err(EXIT_FAILURE, "cannot make %s", folder.s);
	for (int kind = FILE_KINDS - 1; kind >= 0; kind--) {
		struct text path = host_path(files_path(unit, kind));
		const char *old = read_own(unit, kind);

		if (texts[kind])
			replace(path.s, texts[kind]);
		else if (old && *old && unlink(path.s))
			err(EXIT_FAILURE, "cannot remove %s", path.s);
	}
	/* This fails, as it should, if anything is left. */
	rmdir(folder.s);
}
