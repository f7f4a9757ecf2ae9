// SPDX-License-Identifier: GPL-2.0
/*
 * The values that a service's variables have without sdpctl.
 *
 * systemd reads the files of EnvironmentFile= only as it starts a command, and
 * tells nobody what it found. Their syntax is in systemd.exec(5).
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "environment.h"
#include "files.h"
#include "service.h"

#define BLANKS		" \t"
#define LINE_ENDS	"\r\n"

/* These copy from @in to *@out, and return where they have stopped. */
static const char *copy_quoted(const char *in, char **out)
{
	char quote = *in++;

	for (; *in && *in != quote; in++) {
		if (quote == '"' && *in == '\\' && in[1] &&
		    strchr("\"\\`$\n", in[1]) && *++in == '\n')
			continue;
		*(*out)++ = *in;
	}
	return in + !!*in;
}

static const char *copy_bare(const char *in, char **out)
{
	char *end = *out;

	for (; !strchr(LINE_ENDS, *in); in++) {
		bool escaped = *in == '\\' && in[1];

		if (escaped && strchr(LINE_ENDS, *++in))
			continue;
		*end++ = *in;
		if (escaped || !strchr(BLANKS, *in))
			*out = end;
	}
	return in;
}

static const char *copy_value(const char *in, char *out)
{
	for (;;) {
		in += strspn(in, BLANKS);
		if (*in != '"' && *in != '\'')
			break;
		in = copy_quoted(in, &out);
	}
	in = copy_bare(in, &out);
	*out = '\0';
	return in;
}

static void search_text(const char *text, const char *name,
			struct variable *variable)
{
	char *value = must(malloc(strlen(text) + 1));

	while (*(text += strspn(text, BLANKS LINE_ENDS))) {
		bool wanted = text_starts_with(text, name);
		const char *after = wanted ? text + strlen(name) : text;

		text += strcspn(text, strchr("#;", *text) ? LINE_ENDS :
							    "=" LINE_ENDS);
		if (*text != '=')
			continue;
		wanted = wanted && after + strspn(after, BLANKS) == text;
		text = copy_value(text + 1, value);
		if (wanted) {
			variable->value = must(strdup(value));
			variable->from_file = true;
		}
	}
	free(value);
}

static void search_files(const char *pattern, const char *name,
			 struct variable *variable)
{
	glob_t paths = { 0 };

	if (strstr(pattern, STAND_IN))
		variable->per_instance = true;
	glob(host_path(pattern).s, 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		char *text = files_read(paths.gl_pathv[i]);

		if (!text && errno != ENOENT)
			err(EXIT_FAILURE, "cannot read %s", paths.gl_pathv[i]);
		if (text && !files_is_ours(text))
			search_text(text, name, variable);
		free(text);
	}
	globfree(&paths);
}

static void search_list(json_object *list, const char *name,
			struct variable *variable)
{
	const char *start = must_format("%s=", name);

	for (size_t i = 0; i < list_length(list); i++)
		if (text_starts_with(list_text(list, i), start))
			variable->value = list_text(list, i) + strlen(start);
}

/* The value may be the one that an Environment= of sdpctl's has given. */
struct variable environment_get(json_object *unit, const char *name)
{
	json_object *files = fact(unit, "EnvironmentFiles");
	struct variable variable = { .value = "" };

	search_list(bus_manager_environment(), name, &variable);
	search_list(fact(unit, "Environment"), name, &variable);
	for (size_t i = 0; i < list_length(files); i++)
		search_files(list_text(list_item(files, i), 0), name,
			     &variable);
	if (strstr(variable.value, STAND_IN))
		variable.per_instance = true;
	return variable;
}
