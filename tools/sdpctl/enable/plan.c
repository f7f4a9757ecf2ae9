// SPDX-License-Identifier: GPL-2.0
/* Chooses how a service is to get SDP. */
#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "../adopt/adopt.h"
#include "../common/host.h"
#include "../common/memory.h"
#include "../library.h"
#include "../program.h"
#include "../sdpctl.h"
#include "plan.h"
#include "sandbox.h"

#define SEARCH_PATH \
	"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* How far the preload gets, from the best case to the worst. */
enum reach {
	REACH_ALL,
	REACH_UNKNOWN,	/* a script, which may start anything in any way */
	REACH_SECCOMP,	/* nowhere, but "sdpctl run" does */
	REACH_NONE,
};

struct verdict {
	enum reach reach;
	const char *cause;
};

void plan_note(struct plan *plan, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	names_add(&plan->notes, must_vformat(format, args));
	va_end(args);
}

const char *plan_method_name(const struct plan *plan)
{
	static const char *const names[] = {
		[METHOD_PRELOAD] = "preload",
		[METHOD_ADOPT] = "adopt",
		[METHOD_RUN] = "run",
	};

	return names[plan->method];
}

static void check_unit(const struct service *service)
{
	const char *name = service->name;

	if (fact_is(service->facts, "LoadState", "not-found"))
		errx(EXIT_FAILURE, "systemd has no unit %s", name);
	if (!fact_is(service->facts, "LoadState", "loaded"))
		errx(EXIT_FAILURE, "systemd cannot start %s: its state is %s",
		     name, fact_text(service->facts, "LoadState"));
	if (fact_holds(service->facts, "Transient"))
		errx(EXIT_FAILURE,
		     "%s is transient; start its command with \"sdpctl run\"",
		     name);
	if (service_is_wrapper(service))
		errx(EXIT_FAILURE,
		     "%s runs no program, and no service is now a part of it; name the one that does the work, such as %sINSTANCE",
		     name, service_instance_prefix(name));
}

static bool is_launcher(const char *path)
{
	static const char *const shells[] = { "bash", "dash", "env", "sh" };

	for (size_t i = 0; i < ARRAY_SIZE(shells); i++)
		if (!strcmp(basename(path), shells[i]))
			return true;
	return text_starts_with(host_read("", path).s, "#!");
}

/* Whether the loader will distrust the environment of the unit's user. */
static bool gains_privileges(json_object *unit, const char *path)
{
	struct stat status;

	return *fact_text(unit, "User") && !fact_is(unit, "User", "root") &&
	       !stat(path, &status) &&
	       (status.st_mode & (S_ISUID | S_ISGID) ||
		getxattr(path, "security.capability", NULL, 0) > 0);
}

/* Returns where the program is, as this process sees the files. */
static const char *locate(json_object *unit, const char *program)
{
	const char *root = fact_text(unit, "RootDirectory");
	char path[PATH_MAX];

	if (program_find(must_format("%s%s", root, program), SEARCH_PATH,
			 path) ||
	    program_find(program, SEARCH_PATH, path))
		return must_format("%s", path);
	return program;
}

static struct verdict judge(struct plan *plan, const char *command)
{
	json_object *unit = plan->service->facts;
	const char *path = locate(unit, command);
	struct program program = program_classify(path);
	const char *name = basename(command);

	plan->wants_mptcp |= program.wants_mptcp;
	plan->program = is_launcher(path) ? NULL : name;
	if (program.kind == PROGRAM_FOREIGN)
		return (struct verdict){ REACH_NONE,
			"is built for another architecture" };
	if (program.kind == PROGRAM_PRIVILEGED || gains_privileges(unit, path))
		return (struct verdict){ REACH_NONE,
			"is set-uid or has file capabilities" };
	if (program.kind == PROGRAM_DIRECT)
		return (struct verdict){ REACH_SECCOMP,
			"is a static or Go program" };
	/* Debian's script for PostgreSQL. */
	if (!strcmp(name, "pg_ctlcluster")) {
		plan->program = "postgres";
		return (struct verdict){ REACH_SECCOMP,
			"clears the server's environment" };
	}
	if (!plan->program)
		return (struct verdict){ REACH_UNKNOWN,
			"may start other programs" };
	return (struct verdict){ REACH_ALL, "" };
}

static struct verdict judge_commands(struct plan *plan)
{
	struct verdict worst = { REACH_ALL, "" };

	for (size_t i = 0; i < list_length(plan->commands); i++) {
		const char *path = command_program(list_item(plan->commands,
							     i));
		struct verdict verdict = judge(plan, path);

		verdict.cause = must_format("%s %s",
					    text_escape(basename(path)).s,
					    verdict.cause);
		if (verdict.reach > worst.reach)
			worst = verdict;
	}
	if (list_length(plan->commands) > 1)
		plan->program = NULL;
	return worst;
}

static const char *hidden(typeof(sandbox_hides) *hides, json_object *unit,
			  const char *path)
{
	const char *setting = hides(unit, path);

	return setting ? must_format("%s keeps the unit from %s", setting,
				     text_escape(path).s) : NULL;
}

/* These three return NULL, or why their method cannot be used. */
static const char *preload_obstacle(const struct plan *plan)
{
	json_object *unit = plan->service->facts;

	if (list_has(fact(unit, "UnsetEnvironment"), "LD_PRELOAD"))
		return "UnsetEnvironment= names LD_PRELOAD";
	return hidden(sandbox_hides, unit, plan->library);
}

static const char *adoption_obstacle(const struct plan *plan)
{
	json_object *unit = plan->service->facts;

	if (service_inherits_tcp(plan->service))
		return "systemd opens its socket";
	if (!host_is_ours())
		return "SDPCTL_ROOT is set";
	return hidden(sandbox_hides_from_root, unit, plan->sdpctl) ?:
	       adopt_obstacle(plan->program);
}

static const char *run_obstacle(const struct plan *plan)
{
	json_object *unit = plan->service->facts;
	const char *cause;

	/* The filter might kill sdpctl for its seccomp() or pidfd_getfd(). */
	if (list_length(list_item(fact(unit, "SystemCallFilter"), 1)))
		return "the unit has SystemCallFilter=";
	if (list_length(fact(unit, "NoExecPaths")))
		return "the unit has NoExecPaths=";
	cause = hidden(sandbox_hides, unit, plan->sdpctl) ?:
		hidden(sandbox_hides, unit, plan->library) ?:
		hidden(sandbox_hides, unit, "/bin/sh");
	for (size_t i = 0; !cause && i < list_length(plan->commands); i++)
		cause = command_obstacle(list_item(plan->commands, i));
	return cause;
}

/* For a service that the preload may not, or does not, get to. */
static void choose_other(struct plan *plan, struct verdict verdict)
{
	const char *no_adoption = adoption_obstacle(plan), *no_run = "";

	if (!no_adoption) {
		plan->method = METHOD_ADOPT;
		plan_note(plan, "%s, so the unit's cgroup is adopted",
			  verdict.cause);
		return;
	}
	if (verdict.reach == REACH_UNKNOWN) {
		plan_note(plan,
			  "%s; those that are static or Go, or lose LD_PRELOAD, stay on TCP (no adoption: %s)",
			  verdict.cause, no_adoption);
		return;
	}
	if (verdict.reach == REACH_SECCOMP) {
		no_run = run_obstacle(plan);
		if (!no_run) {
			plan->method = METHOD_RUN;
			plan_note(plan,
				  "%s, so it is put under \"sdpctl run\" (no adoption: %s)",
				  verdict.cause, no_adoption);
			return;
		}
		no_run = must_format("; no \"sdpctl run\": %s", no_run);
	}
	errx(EXIT_FAILURE, "cannot enable %s: %s; no adoption: %s%s",
	     plan->service->name, verdict.cause, no_adoption, no_run);
}

void plan_choose(struct plan *plan, const struct service *service)
{
	char library[PATH_MAX];
	struct verdict verdict;
	const char *no_preload;

	check_unit(service);
	if (!library_find(library))
		exit(EXIT_FAILURE);
	*plan = (struct plan){
		.service = service,
		.commands = fact(service->facts, "ExecStartEx"),
		.sdpctl = realpath("/proc/self/exe", NULL),
		.library = must_format("%s", library),
	};
	if (!plan->sdpctl)
		err(EXIT_FAILURE, "/proc/self/exe");

	verdict = judge_commands(plan);
	no_preload = preload_obstacle(plan);
	if (no_preload && verdict.reach < REACH_SECCOMP)
		verdict = (struct verdict){ REACH_NONE, no_preload };
	if (verdict.reach != REACH_ALL)
		choose_other(plan, verdict);
	if (no_preload || verdict.reach == REACH_NONE)
		plan->library = NULL;
}
