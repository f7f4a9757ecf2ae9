// SPDX-License-Identifier: GPL-2.0
/*
 * A unit's commands: items of the property ExecStartEx, and lines of a file.
 *
 * systemd reports the words without their quotes and with specifiers such as
 * %i replaced. Variables, and "$$" for "$", are still as they were written.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/memory.h"
#include "../sdpctl.h"
#include "command.h"
#include "service.h"

enum { PATH, WORDS, FLAGS };

/* The service must start even if sdpctl has been uninstalled. */
#define SCRIPT \
	"test -x \"$0\" && exec \"$0\" run --seccomp -- \"$@\"; exec \"$@\""
#define WRAPPER_WORDS	4	/* sh, -c, the script and sdpctl */
#define NO_VARIABLES	"no-env-expand"

static const struct {
	const char *flag, *prefix;
} prefixes[] = {
	{ "ignore-failure", "-" },
	{ NO_VARIABLES, ":" },
	{ "privileged", "+" },
	{ "no-setuid", "!" },
	{ "ambient", "!!" },
};

/* Writes each character of @doubled twice. */
static const char *quote(const char *word, const char *doubled)
{
	char *quoted = must(calloc(4 * strlen(word) + 3, 1)), *out = quoted + 1;
	bool plain = *word;

	for (; *word; word++) {
		unsigned char letter = *word;

		plain &= isalnum(letter) || strchr("/._-+=:,@", letter);
		if (letter < ' ' || letter == 0x7f) {
			out += sprintf(out, "\\x%02x", letter);
			continue;
		}
		if (strchr(doubled, letter))
			*out++ = *word;
		else if (strchr("\"\\", letter))
			*out++ = '\\';
		*out++ = *word;
	}
	if (plain)
		return memmove(quoted, quoted + 1, out - quoted);
	*quoted = '"';
	*out = '"';
	return quoted;
}

/* For a setting that has no variables, or a word that is to keep its own. */
const char *command_quote(const char *word)
{
	return quote(word, "%");
}

/* For an argument that is to reach the program as it is. */
const char *command_quote_literal(const char *word)
{
	return quote(word, "%$");
}

static const char *literal(json_object *command, const char *word)
{
	return list_has(list_item(command, FLAGS), NO_VARIABLES) ?
	       command_quote(word) : command_quote_literal(word);
}

/* The index of the program's argv[0]. */
static size_t first_word(json_object *command)
{
	const char *script = list_text(list_item(command, WORDS), 2);

	return strcmp(command_quote(script), literal(command, SCRIPT)) != 0 ?
	       0 : WRAPPER_WORDS;
}

const char *command_program(json_object *command)
{
	return first_word(command) ?
	       list_text(list_item(command, WORDS), WRAPPER_WORDS) :
	       list_text(command, PATH);
}

static const char *prefix_of(const char *flag)
{
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strcmp(flag, prefixes[i].flag))
			return prefixes[i].prefix;
	return NULL;
}

/* Returns NULL, or why a wrapped command would not be the same. */
const char *command_obstacle(json_object *command)
{
	json_object *words = list_item(command, WORDS);
	json_object *flags = list_item(command, FLAGS);
	const char *program = command_program(command);

	/* Only systemd knows where it looks for any other. */
	if (*program != '/' || strchr(program, '$'))
		return "ExecStart= needs a plain, absolute path";
	if (strcmp(program, list_text(words, first_word(command))) != 0)
		return "ExecStart= has the prefix @";
	for (size_t i = 0; i < list_length(flags); i++)
		if (!prefix_of(list_text(flags, i)))
			return "ExecStart= has an unknown prefix";
	for (size_t i = 0; i < list_length(words); i++)
		if (strstr(list_text(words, i), STAND_IN))
			return "ExecStart= differs by instance, so name each";
	return NULL;
}

/* Returns the value for ExecStart=. The command must have no obstacle. */
const char *command_wrap(json_object *command, const char *sdpctl)
{
	json_object *words = list_item(command, WORDS);
	json_object *flags = list_item(command, FLAGS);
	const char *line = "";

	for (size_t i = 0; i < list_length(flags); i++)
		line = must_format("%s%s", line,
				   prefix_of(list_text(flags, i)));
	line = must_format("%s/bin/sh -c %s %s", line, literal(command, SCRIPT),
			   literal(command, sdpctl));
	for (size_t i = first_word(command); i < list_length(words); i++)
		line = must_format("%s %s", line,
				   command_quote(list_text(words, i)));
	return line;
}
