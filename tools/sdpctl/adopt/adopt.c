// SPDX-License-Identifier: GPL-2.0
/* sdpctl adopt: gives every new TCP socket of a cgroup the policy "both". */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../../libsdp/choice.h"
#include "../common/cli.h"
#include "../common/json.h"
#include "../common/memory.h"
#include "../common/text.h"
#include "../sdpctl.h"
#include "adopt.h"

#define USUAL_MOUNT "/sys/fs/cgroup"

static const struct cli cli = {
	.name = "sdpctl adopt",
	.help =
	"Usage: sdpctl adopt [OPTION...] CGROUP|--self\n"
	"       sdpctl adopt --list\n"
	"\n"
	"Gives each new TCP socket of a cgroup, and of those below it, the policy\n"
	"\"both\". CGROUP is a directory, or a path as in /proc/PID/cgroup.\n"
	"\n"
	"  -s, --self              take the cgroup that sdpctl runs in\n"
	"  -p, --program NAME      heed only the \"use tcp\" rules for this program\n"
	"  -M, --no-mptcp          refuse MPTCP, so that Go listens by TCP\n"
	"  -n, --dry-run           only say whether it can be done\n"
	"  -u, --undo              leave new sockets alone again\n"
	"  -l, --list              show the adopted cgroups\n"
	CLI_HELP,
	.letters = "sp:Mnul",
	.options = {
		{ "self", no_argument, NULL, 's' },
		{ "program", required_argument, NULL, 'p' },
		{ "no-mptcp", no_argument, NULL, 'M' },
		{ "dry-run", no_argument, NULL, 'n' },
		{ "undo", no_argument, NULL, 'u' },
		{ "list", no_argument, NULL, 'l' },
	},
};

struct job {
	const char *cgroup;
	const char *program;
	bool self, no_mptcp, dry_run, undo, list;
};

static bool is_cgroup(const char *path)
{
	struct statfs status;

	return !statfs(path, &status) && status.f_type == CGROUP2_SUPER_MAGIC;
}

/* Returns where the version 2 hierarchy is mounted, or NULL. */
static char *find_hierarchy(void)
{
	struct mntent *mount;
	char *path = NULL;
	FILE *mounts;

	/* Another mount may have only a part of it. */
	if (is_cgroup(USUAL_MOUNT))
		return must(strdup(USUAL_MOUNT));
	mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return NULL;
	while (!path && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2"))
			path = must(strdup(mount->mnt_dir));
	endmntent(mounts);
	return path;
}

static char *own_cgroup(void)
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	char *path = NULL, *line = NULL;
	size_t size;

	while (file && !path && getline(&line, &size, file) > 0)
		if (text_starts_with(line, "0::"))
			path = must(strndup(line + 3, strcspn(line + 3, "\n")));
	if (!path)
		errx(EXIT_FAILURE, "this process is in no cgroup of version 2");
	free(line);
	fclose(file);
	return path;
}

/* Returns the directory of the cgroup @name. */
static char *resolve(const char *name)
{
	char *root, *path, *real;

	if (is_cgroup(name))
		return must(realpath(name, NULL));
	root = find_hierarchy();
	if (!root)
		errx(EXIT_FAILURE, "no cgroup2 file system is mounted");
	if (asprintf(&path, "%s/%s", root, name) < 0 || !is_cgroup(path))
		errx(EXIT_FAILURE, "no cgroup %s in %s", text_escape(name).s,
		     root);
	real = must(realpath(path, NULL));
	free(path);
	free(root);
	return real;
}

static int open_cgroup(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_adopted(const char *path)
{
	int cgroup = open_cgroup(path), hook;

	if (cgroup < 0)
		return false;
	hook = hook_find(cgroup);
	close(cgroup);
	if (hook >= 0)
		close(hook);
	return hook >= 0;
}

size_t adopt_list(char ***cgroups)
{
	char *root = find_hierarchy();
	size_t count = 0;
	FTSENT *entry;
	FTS *tree;

	*cgroups = NULL;
	if (!root)
		return 0;
	tree = must(fts_open((char *[]){ root, NULL }, FTS_PHYSICAL |
			     FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL));
	while ((entry = fts_read(tree)))
		if (entry->fts_info == FTS_D && is_adopted(entry->fts_path))
			*APPEND(*cgroups, count) =
				must(strdup(entry->fts_path));
	fts_close(tree);
	free(root);
	return count;
}

/* A cgroup's program sees a socket before it has an address. */
static const char *rule_obstacle(const char *program)
{
	const struct caller self = { "sdpctl", .stderr_fd = STDERR_FILENO };
	static struct text cause;
	struct settings settings;
	struct choice choice;

	settings_load(&settings, &self);
	choice = choice_in_advance(&settings, program, NULL);
	conf_drop_rules(&settings.conf);
	if (choice.policy == SDP_POLICY_BOTH)
		return NULL;
	cause = text_format("%s, and adoption cannot keep a socket on TCP",
			    choice.doubt);
	return cause.s;
}

const char *adopt_obstacle(const char *program)
{
	const char *why = rule_obstacle(program);
	int hook;

	if (why)
		return why;
	hook = hook_load(false, &why);
	if (hook >= 0)
		close(hook);
	/* Root will be the one to do it. */
	return hook >= 0 || (hook == -EPERM && geteuid()) ? NULL : why;
}

static void show_list(void)
{
	json_object *root, *array;
	char **cgroups;
	size_t count;

	if (geteuid())
		errx(EXIT_FAILURE, "only root can list the adopted cgroups");
	count = adopt_list(&cgroups);
	root = json_new();
	array = json_add_array(root, "cgroups");
	for (size_t i = 0; i < count; i++) {
		if (!cli_json)
			puts(text_escape(cgroups[i]).s);
		json_add_string(array, NULL, cgroups[i]);
		free(cgroups[i]);
	}
	free(cgroups);
	if (cli_json)
		json_flush(root);
}

/* Returns NULL, or why it has failed. */
static const char *adopt(const struct job *job, int cgroup)
{
	const char *why = rule_obstacle(job->program);
	int hook = why ? -1 : hook_load(job->no_mptcp, &why), error;

	if (hook < 0)
		return why;
	error = job->dry_run ? 0 : hook_attach(cgroup, hook);
	close(hook);
	if (error == -EPERM)
		return "a BPF program here or above allows no other";
	return error ? strerror(-error) : NULL;
}

static const char *undo(int cgroup)
{
	int error = hook_attach(cgroup, -1);

	if (error == -ENOENT)
		return "it is not adopted; see \"sdpctl adopt --list\"";
	if (error == -EPERM)
		return "that needs root";
	return error ? strerror(-error) : NULL;
}

static void report(const struct job *job, const char *path)
{
	struct text name = text_escape(path);

	if (cli_json) {
		json_object *root = json_new();

		json_add_string(root, "cgroup", path);
		json_add_bool(root, "adopted", is_adopted(path));
		json_flush(root);
	} else if (job->undo) {
		printf("New sockets of %s stay TCP.\n"
		       "Those that were adopted stay so until they are closed.\n",
		       name.s);
	} else if (job->dry_run) {
		printf("%s can be adopted.\n", name.s);
	} else {
		printf("New TCP sockets of %s get the policy both.\n", name.s);
		if (job->self)
			return;
		puts("A server that listens already has to listen anew.");
		if (!job->no_mptcp)
			text_wrap(0,
				  "Go listens by MPTCP, which stays TCP, unless it has GODEBUG=multipathtcp=0 or you add --no-mptcp.");
	}
}

static struct job parse(int argc, char **argv)
{
	struct job job = { 0 };
	int key;

	while ((key = cli_option(&cli, argc, argv))) {
		job.self |= key == 's';
		job.no_mptcp |= key == 'M';
		job.dry_run |= key == 'n';
		job.undo |= key == 'u';
		job.list |= key == 'l';
		if (key == 'p')
			job.program = basename(optarg);
	}
	job.cgroup = cli_operand(argc, argv);
	cli_end(argc, argv);

	if (!!job.cgroup + job.self + job.list != 1 ||
	    (job.cgroup && !*job.cgroup))
		cli_fail("expected one of CGROUP, --self and --list");
	if (job.program && !*job.program)
		cli_fail("--program needs a name");
	if (job.undo + job.list +
	    (job.program || job.no_mptcp || job.dry_run) > 1)
		cli_fail("--undo and --list take no such option");
	return job;
}

int adopt_main(int argc, char **argv)
{
	struct job job = parse(argc, argv);
	char *name, *path;
	const char *why;
	int cgroup;

	if (job.list) {
		show_list();
		return EXIT_SUCCESS;
	}
	name = job.cgroup ? must(strdup(job.cgroup)) : own_cgroup();
	path = resolve(name);
	free(name);
	cgroup = open_cgroup(path);
	if (cgroup < 0)
		err(EXIT_FAILURE, "%s", text_escape(path).s);

	why = job.undo ? undo(cgroup) : adopt(&job, cgroup);
	if (why)
		errx(EXIT_FAILURE, "cannot %s %s: %s",
		     job.undo ? "undo" : "adopt", text_escape(path).s, why);
	report(&job, path);
	close(cgroup);
	free(path);
	return EXIT_SUCCESS;
}
