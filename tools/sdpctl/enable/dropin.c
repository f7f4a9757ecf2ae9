// SPDX-License-Identifier: GPL-2.0
/*
 * Puts a plan into systemd's words.
 *
 * Once the files are in force, systemd's answers include them. Each choice here
 * must come out the same then.
 */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../common/memory.h"
#include "../common/text.h"
#include "../golang.h"
#include "../library.h"
#include "environment.h"
#include "plan.h"
#include "sandbox.h"

/* What a user's calls may pin for ZCopy at once: enough for hundreds. */
#define MEMLOCK (256ULL << 20)

static void __attribute__((format(printf, 3, 4)))
add_line(struct plan *plan, enum file_kind kind, const char *format, ...)
{
	const char *start = kind == FILE_VARIABLES ? "" : "[Service]\n";
	va_list args;

	va_start(args, format);
	plan->texts[kind] = must_format("%s%s\n", plan->texts[kind] ?: start,
					must_vformat(format, args));
	va_end(args);
}

/* Puts a backslash before each character of @special. */
static const char *escape(const char *text, const char *special)
{
	char *escaped = must(calloc(2 * strlen(text) + 1, 1)), *out = escaped;

	for (; *text; *out++ = *text++)
		if (strchr(special, *text))
			*out++ = '\\';
	return escaped;
}

/*
 * Sets a variable to @value. If that is more than @ours, it goes into a file:
 * this overrides the unit's own value, and leaves it to be read the next time.
 */
static void set_variable(struct plan *plan, const char *name,
			 struct variable own, const char *value,
			 const char *ours)
{
	if (!own.from_file && !strcmp(value, ours)) {
		add_line(plan, FILE_EARLY, "Environment=%s",
			 command_quote(must_format("%s=%s", name, value)));
		if (own.per_instance)
			plan_note(plan,
				  "an instance whose EnvironmentFile= sets %s must be enabled by its own name",
				  name);
		return;
	}
	if (own.per_instance)
		errx(EXIT_FAILURE,
		     "cannot enable %s: %s may differ by instance, so name each",
		     plan->service->name, name);
	add_line(plan, FILE_VARIABLES, "%s=\"%s\"", name,
		 escape(value, "\"\\`$"));
	plan_note(plan,
		  "the unit's own %s is copied; enable the unit again if it changes",
		  name);
}

static void add_preload(struct plan *plan)
{
	struct variable own = environment_get(plan->service->facts,
					      "LD_PRELOAD");
	char *rest = must_format("%s", own.value);
	const char *list = "", *entry;

	/* Another copy of the library would wrap each call again. */
	while ((entry = strsep(&rest, LIBRARY_SEPARATORS)))
		if (*entry && strcmp(basename(entry), LIBRARY) != 0)
			list = must_format("%s%s:", list, entry);
	set_variable(plan, "LD_PRELOAD", own,
		     must_format("%s%s", list, plan->library), plan->library);
	if (sandbox_forbids_exec(plan->service->facts, plan->library))
		add_line(plan, FILE_EARLY, "ExecPaths=%s",
			 command_quote(must_format("-%s", plan->library)));
}

static void add_godebug(struct plan *plan)
{
	struct variable own = environment_get(plan->service->facts,
					      GOLANG_VARIABLE);
	const char *value = own.value;

	if (!strstr(value, GOLANG_SETTING) && !plan->wants_mptcp)
		value = must_format("%s%s" GOLANG_NO_MPTCP, value,
				    *value ? "," : "");
	if (!strstr(value, GOLANG_NO_MPTCP))
		plan_note(plan,
			  "the program asks for MPTCP, which cannot use SDP; set GODEBUG=%s",
			  GOLANG_NO_MPTCP);
	else if (value != own.value ||
		 (!own.from_file && !strcmp(value, GOLANG_NO_MPTCP)))
		set_variable(plan, GOLANG_VARIABLE, own, value,
			     GOLANG_NO_MPTCP);
}

/* Whether somebody else's drop-in comes after our first, and might undo it. */
static bool is_overridden(const struct plan *plan)
{
	json_object *paths = fact(plan->service->facts, "DropInPaths");
	const char *unit = plan->service->name;

	for (size_t i = 0; i < list_length(paths); i++) {
		const char *name = basename(list_text(paths, i));

		if (strcmp(name, basename(files_path(unit, FILE_EARLY))) > 0 &&
		    strcmp(name, basename(files_path(unit, FILE_LATE))) != 0)
			return true;
	}
	return false;
}

static void add_adoption(struct plan *plan)
{
	const char *option = "";

	if (plan->program)
		option = must_format(" --program %s",
				     command_quote_literal(plan->program));
	add_godebug(plan);
	/* As root, and if that fails the service starts on TCP. */
	add_line(plan, is_overridden(plan) ? FILE_LATE : FILE_EARLY,
		 "ExecStartPre=%s adopt%s --self",
		 command_quote(must_format("-+%s", plan->sdpctl)), option);
}

static void add_wrapping(struct plan *plan)
{
	const char *own = fact_text(plan->service->facts, "SyslogIdentifier");
	const char *name = basename(command_program(list_item(plan->commands,
							      0)));

	/* Or the journal would call the program sh. */
	if ((!*own || !strcmp(own, name)) && !strcmp(name, command_quote(name)))
		add_line(plan, FILE_EARLY, "SyslogIdentifier=%s", name);
	add_line(plan, FILE_LATE, "ExecStart=");
	for (size_t i = 0; i < list_length(plan->commands); i++)
		add_line(plan, FILE_LATE, "ExecStart=%s",
			 command_wrap(list_item(plan->commands, i),
				      plan->sdpctl));
	plan_note(plan,
		  "ExecStart= is copied; disable and enable the unit if it changes");
}

static void add_memlock(struct plan *plan)
{
	uint64_t soft = fact_number(plan->service->facts, "LimitMEMLOCKSoft");
	uint64_t hard = fact_number(plan->service->facts, "LimitMEMLOCK");

	if (soft > MEMLOCK)
		return;
	add_line(plan, FILE_EARLY, "LimitMEMLOCK=%s%s%s", text_size(MEMLOCK).s,
		 hard > MEMLOCK ? ":" : "",
		 hard == UINT64_MAX ? "infinity" :
		 hard > MEMLOCK ? text_size(hard).s : "");
}

/* As under inetd, a warning about SDP would be sent to the client. */
static void divert_errors(struct plan *plan)
{
	json_object *unit = plan->service->facts;
	bool to_socket = fact_is(unit, "StandardOutput", "socket") ||
			 (fact_is(unit, "StandardOutput", "inherit") &&
			  fact_is(unit, "StandardInput", "socket"));

	if (to_socket && fact_is(unit, "StandardError", "inherit"))
		plan_note(plan,
			  "standard error goes to the journal, and no longer to the client");
	else if (!to_socket || !fact_is(unit, "StandardError", "journal"))
		return;
	add_line(plan, FILE_EARLY, "StandardError=journal");
}

void plan_write(struct plan *plan)
{
	plan->texts[FILE_EARLY] = must_format("[Service]\n");
	if (plan->method == METHOD_RUN)
		add_wrapping(plan);
	else if (plan->library)
		add_preload(plan);
	if (plan->method == METHOD_ADOPT)
		add_adoption(plan);
	add_memlock(plan);
	divert_errors(plan);

	/* The setting takes a pattern, and a unit's name may have escapes. */
	if (plan->texts[FILE_VARIABLES])
		add_line(plan, FILE_LATE, "EnvironmentFile=-%s",
			 escape(files_path(plan->service->name, FILE_VARIABLES),
				"\\"));
	for (int kind = 0; kind < FILE_KINDS; kind++) {
		const char *body = plan->texts[kind];

		if (body)
			plan->texts[kind] =
				files_compose(plan_method_name(plan), body);
	}
}
