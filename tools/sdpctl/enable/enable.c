// SPDX-License-Identifier: GPL-2.0
/*
 * sdpctl enable and disable: put systemd's services on SDP, and take them off.
 *
 * Nothing is written until every unit has a plan, and nothing is restarted.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../common/memory.h"
#include "../library.h"
#include "../sdpctl.h"
#include "environment.h"
#include "list.h"
#include "plan.h"

static const struct cli enable_cli = {
	.name = "sdpctl enable",
	.help = "Usage: sdpctl enable [OPTION...] [UNIT...]\n"
		"\n"
		"Puts systemd's services on SDP from their next start, by a drop-in.\n"
		"With no unit, lists those that are.\n"
		"\n"
		"  -n, --dry-run           print the files, and change nothing\n"
		"  -l, --list              list the enabled services\n"
		CLI_HELP,
	.letters = "nl",
	.options = {
		{ "dry-run", no_argument, NULL, 'n' },
		{ "list", no_argument, NULL, 'l' },
	},
};

static const struct cli disable_cli = {
	.name = "sdpctl disable",
	.help = "Usage: sdpctl disable [OPTION...] UNIT...\n"
		"\n"
		"Removes what \"sdpctl enable\" has written for these services.\n"
		"\n"
		"  -n, --dry-run           say what it would do, and change nothing\n"
		CLI_HELP,
	.letters = "n",
	.options = {
		{ "dry-run", no_argument, NULL, 'n' },
	},
};

struct job {
	bool dry_run, list;
	struct names units;
	struct services services;
	struct plan *plans;
	size_t nr_plans;
	bool changed;
	struct names restart;
	json_object *report;
};

static void parse(struct job *job, const struct cli *cli, int argc, char **argv)
{
	const char *word;
	int key;

	while ((key = cli_option(cli, argc, argv)))
		*(key == 'n' ? &job->dry_run : &job->list) = true;
	if (job->list)
		cli_end(argc, argv);
	while ((word = cli_operand(argc, argv)))
		names_add(&job->units, service_unit_name(word));
}

/* Returns whether systemd's answers are older than the units' files. */
static bool resolve(struct job *job)
{
	bool stale = false;

	job->services = (struct services){ 0 };
	for (size_t i = 0; i < job->units.count; i++)
		services_add(&job->services, job->units.all[i]);
	for (size_t i = 0; i < job->services.count; i++)
		stale |= fact_holds(job->services.all[i].facts,
				    "NeedDaemonReload");
	return stale;
}

static void begin(struct job *job)
{
	if (!job->dry_run && geteuid() && host_is_ours())
		errx(EXIT_FAILURE, "only root may change a service");
	job->report = json_new();
	json_add_bool(job->report, "dry_run", job->dry_run);
	json_add_array(job->report, "units");
	if (!resolve(job))
		return;
	if (job->dry_run) {
		warnx("warning: systemd has not read the units' last changes");
		return;
	}
	bus_reload();
	resolve(job);
}

/* Returns NULL if there is nothing to restart. */
static const char *restart_command(const struct names *units)
{
	const char *words = "";
	bool has_socket = false;

	for (size_t i = 0; i < units->count; i++) {
		const char *unit = units->all[i];
		const char *quote = strchr(unit, '\\') ? "'" : "";

		words = must_format("%s %s%s%s", words, quote, unit, quote);
		has_socket |= !strcmp(strrchr(unit, '.'), ".socket");
	}
	/* systemd will not start a socket whose service runs. */
	if (has_socket)
		return must_format("systemctl stop%s && systemctl start%s",
				   words, words);
	return *words ? must_format("systemctl restart%s", words) : NULL;
}

/* Unless it is @sure, an earlier command may have left a restart to be done. */
static void finish(struct job *job, bool sure)
{
	const char *command = restart_command(&job->restart);

	if (job->changed && !job->dry_run)
		bus_reload();
	if (cli_json) {
		names_to_json(job->report, "restart", &job->restart);
		json_add_string(job->report, "restart_command", command);
		json_flush(job->report);
	} else if (command) {
		printf(job->dry_run ? "# A restart would be needed: %s\n" :
				      "A restart is needed: %s\n", command);
	} else if (sure) {
		puts(job->dry_run ? "# No restart would be needed." :
				    "No restart is needed.");
	}
}

/* A dry run's lines are comments, so that what is left is the files. */
static void print(const struct job *job, const struct plan *plan,
		  const char *outcome)
{
	const char *mark = job->dry_run ? "# " : "";
	const char *unit = plan->service->name;

	printf("%s%s: SDP %s\n", mark, unit, outcome);
	for (size_t i = 0; i < plan->notes.count; i++)
		printf("%s  Note: %s.\n", mark, plan->notes.all[i]);
	for (int kind = 0; job->dry_run && kind < FILE_KINDS; kind++)
		if (plan->texts[kind])
			printf("\n# %s\n%s", files_path(unit, kind),
			       plan->texts[kind]);
	if (job->dry_run && plan->texts[FILE_EARLY])
		putchar('\n');
}

static void report(struct job *job, const struct plan *plan, bool changed)
{
	json_object *units = json_object_object_get(job->report, "units");
	json_object *entry = json_add_object(units, NULL), *files;
	const char *unit = plan->service->name;

	json_add_string(entry, "unit", unit);
	json_add_string(entry, "method", plan->texts[FILE_EARLY] ?
			plan_method_name(plan) : NULL);
	json_add_bool(entry, "changed", changed);
	names_to_json(entry, "notes", &plan->notes);
	files = json_add_object(entry, "files");
	for (int kind = 0; kind < FILE_KINDS; kind++)
		if (plan->texts[kind])
			json_add_string(files, files_path(unit, kind),
					plan->texts[kind]);
}

/* Makes the unit's files those of @plan. Returns whether they differed. */
static bool carry_out(struct job *job, const struct plan *plan)
{
	bool changed = files_differ(plan->service->name, plan->texts);
	const char *outcome = plan->texts[FILE_EARLY] ?
		must_format("enabled (%s)", plan_method_name(plan)) :
		"disabled";

	if (changed && !job->dry_run)
		files_store(plan->service->name, plan->texts);
	job->changed |= changed;
	report(job, plan, changed);
	if (!cli_json)
		print(job, plan, must_format("%s%s", !changed ? "already " :
					     job->dry_run ? "would be " : "",
					     outcome));
	return changed;
}

static struct plan make_plan(const struct service *service)
{
	struct plan plan;

	plan_choose(&plan, service);
	plan_write(&plan);
	files_differ(service->name, plan.texts);
	return plan;
}

static bool is_named(const struct job *job, const char *unit)
{
	for (size_t i = 0; i < job->services.count; i++)
		if (!strcmp(job->services.all[i].name, unit))
			return true;
	return false;
}

/* An instance with settings of its own gets files in place of @parent's. */
static void plan_instances(struct job *job, struct plan parent)
{
	struct names units = { 0 };

	service_find_running(parent.service, UINT64_MAX, &units);
	files_find_units(service_instance_prefix(parent.service->name), false,
			 &units);
	for (size_t i = 0; i < units.count; i++) {
		struct service *instance = must(malloc(sizeof(*instance)));
		struct plan plan;

		*instance = service_load(units.all[i]);
		if (is_named(job, instance->name) ||
		    !fact_is(instance->facts, "LoadState", "loaded"))
			continue;
		plan = make_plan(instance);
		if (files_method(instance->name) || plan.texts[FILE_LATE] ||
		    strcmp(plan.texts[FILE_EARLY],
			   parent.texts[FILE_EARLY]) != 0)
			*APPEND(job->plans, job->nr_plans) = plan;
	}
}

int enable_main(int argc, char **argv)
{
	struct job job = { 0 };

	parse(&job, &enable_cli, argc, argv);
	if (!job.units.count)
		return list_enabled();
	begin(&job);
	if (!host_has_module())
		warnx("warning: ib_sdp is not loaded, so services stay on TCP");

	for (size_t i = 0; i < job.services.count; i++) {
		struct plan plan = make_plan(&job.services.all[i]);

		*APPEND(job.plans, job.nr_plans) = plan;
		if (service_is_template(plan.service->name))
			plan_instances(&job, plan);
	}
	for (size_t i = 0; i < job.nr_plans; i++) {
		const struct service *service = job.plans[i].service;

		service_find_running(service, carry_out(&job, &job.plans[i]) ?
				     UINT64_MAX : files_time(service->name),
				     &job.restart);
	}
	finish(&job, true);
	return EXIT_SUCCESS;
}

/*
 * A template takes its instances along. So does a wrapper, since systemd knows
 * only those of its parts that run or are wanted.
 */
static void add_instances(struct job *job)
{
	for (size_t i = 0, count = job->units.count; i < count; i++) {
		struct service named = service_load(job->units.all[i]);
		const char *name = named.name;

		if (strchr(name, '@') ? service_is_template(name) :
					service_is_wrapper(&named))
			files_find_units(service_instance_prefix(name), true,
					 &job->units);
	}
}

static void check_disabling(const struct job *job,
			    const struct service *service)
{
	const char *parent = service_template(service->name);

	if (parent && files_method(parent) && !is_named(job, parent))
		errx(EXIT_FAILURE,
		     "%s is enabled as an instance of %s; disable that",
		     service->name, parent);
	if (fact_is(service->facts, "LoadState", "not-found") &&
	    !files_method(service->name))
		errx(EXIT_FAILURE, "systemd has no unit %s", service->name);
}

static void warn_of_own_preload(const char *unit)
{
	json_object *facts = service_load(unit).facts;

	if (strstr(environment_get(facts, "LD_PRELOAD").value, LIBRARY))
		warnx("warning: %s still preloads %s by a setting of its own",
		      unit, LIBRARY);
}

int disable_main(int argc, char **argv)
{
	struct job job = { 0 };

	parse(&job, &disable_cli, argc, argv);
	if (!job.units.count)
		cli_fail("give a unit; \"sdpctl enable\" lists them");
	add_instances(&job);
	begin(&job);
	for (size_t i = 0; i < job.services.count; i++)
		check_disabling(&job, &job.services.all[i]);

	for (size_t i = 0; i < job.services.count; i++) {
		const struct plan nothing = { .service = &job.services.all[i] };
		size_t before = job.restart.count;

		/* A socket cannot be restarted without its service. */
		service_find_sdp_sockets(nothing.service, &job.restart);
		if (carry_out(&job, &nothing) || job.restart.count > before)
			service_find_running(nothing.service, UINT64_MAX,
					     &job.restart);
	}
	finish(&job, job.changed);
	for (size_t i = 0; i < job.services.count && !job.dry_run; i++)
		warn_of_own_preload(job.services.all[i].name);
	return EXIT_SUCCESS;
}
