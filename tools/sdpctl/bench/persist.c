// SPDX-License-Identifier: GPL-2.0
/* The sysctl file of "sdpctl tune --persist", as load-module will read it. */
#include <err.h>
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "../sdpctl.h"
#include "persist.h"

#define SETTING	"^\\s*-?net[./]sdp[./]zcopy_threshold\\s*="
#define REMARK	"# \"sdpctl tune --persist\" replaces only this setting."
#define DRAFT	PERSIST_FILE ".XXXXXX"

/* Of files with the same name, only the first counts. */
static const char *const folders[] = {
	PERSIST_FOLDER, "/run/sysctl.d", "/usr/local/lib/sysctl.d",
	"/usr/lib/sysctl.d", "/lib/sysctl.d"
};

/*
 * Counts the lines that set the threshold, and copies the administrator's
 * other lines to @rest, if given. Returns -1 if the file cannot be read.
 */
static int sift(const char *path, FILE *rest)
{
	FILE *file = fopen(host_path(path).s, "re");
	char *line = NULL;
	size_t room = 0;
	regex_t setting;
	ssize_t length;
	int count = 0;

	if (!file)
		return errno == ENOENT ? 0 : -1;
	if (regcomp(&setting, SETTING, REG_EXTENDED | REG_NOSUB))
		must(NULL);
	while ((length = getline(&line, &room, file)) > 0) {
		if (!regexec(&setting, line, 0, NULL, 0)) {
			count++;
		} else if (rest && !text_starts_with(line, REMARK)) {
			fwrite(line, 1, length - (line[length - 1] == '\n'),
			       rest);
			fputc('\n', rest);
		}
	}
	if (!feof(file))
		count = -1;
	regfree(&setting);
	free(line);
	fclose(file);
	return count;
}

static bool is_hidden(size_t folder, const char *name)
{
	while (folder--)
		if (host_has(folders[folder], name))
			return true;
	return false;
}

/* The files apply in the order of their names, and sysctl.conf after all. */
static struct text last_word(void)
{
	struct text last = { PERSIST_NAME }, winner = { "" };

	if (sift("/etc/sysctl.conf", NULL) > 0)
		return text_format("/etc/sysctl.conf");
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		glob_t names;

		host_list(folders[i], "*.conf", &names);
		for (size_t n = 0; n < names.gl_pathc; n++) {
			const char *name = names.gl_pathv[n];
			struct text path = text_format("%s/%s", folders[i],
						       name);

			if (strcmp(name, last.s) > 0 && !is_hidden(i, name) &&
			    sift(path.s, NULL) > 0) {
				last = text_format("%s", name);
				winner = path;
			}
		}
		globfree(&names);
	}
	return winner;
}

static bool is_in_hosts_namespace(void)
{
	struct text hosts = host_link("/proc/1/ns", "net");
	struct text ours = host_link("/proc/self/ns", "net");

	return !*hosts.s || !strcmp(hosts.s, ours.s);
}

/* Writes a draft beside the file, which takes its place only if @replace. */
static bool write_file(size_t threshold, bool replace)
{
	struct text path = host_path(PERSIST_FILE), draft = host_path(DRAFT);
	struct stat old = { .st_mode = 0644 };
	int fd, error;
	FILE *file;
	bool done;

	if (!lstat(path.s, &old) && !S_ISREG(old.st_mode))
		errx(EXIT_FAILURE,
		     PERSIST_FILE " is not a plain file; move it away");
	if ((eaccess(path.s, W_OK) && errno != ENOENT) ||
	    (mkdir(host_path(PERSIST_FOLDER).s, 0755) && errno != EEXIST))
		return false;
	fd = mkstemp(draft.s);
	if (fd < 0)
		return false;
	file = must(fdopen(fd, "w"));
	/* With the "-", sysctl(8) does not fail while the module is absent. */
	done = sift(PERSIST_FILE, file) >= 0 &&
	       fprintf(file, REMARK "\n-" THRESHOLD_SYSCTL " = %zu\n",
		       threshold) > 0 &&
	       !fflush(file) && !ferror(file) &&
	       !fchmod(fd, old.st_mode & ACCESSPERMS) && !fsync(fd) &&
	       (!replace || !rename(draft.s, path.s));
	error = errno;
	fclose(file);
	if (!done || !replace)
		unlink(draft.s);
	errno = error;
	return done;
}

struct text persist_check(void)
{
	if (!is_in_hosts_namespace())
		errx(EXIT_FAILURE,
		     "sysctl files are for the host's network namespace; here, use --apply");
	if (!write_file(0, false))
		err(EXIT_FAILURE, "cannot write " PERSIST_FILE "%s",
		    geteuid() ? " (--persist needs root)" : "");
	return last_word();
}

void persist_write(size_t threshold)
{
	if (!write_file(threshold, true))
		err(EXIT_FAILURE,
		    THRESHOLD_SYSCTL " is now %zu, but cannot be kept in %s",
		    threshold, PERSIST_FILE);
}
