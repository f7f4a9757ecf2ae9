// SPDX-License-Identifier: GPL-2.0
/*
 * Questions to systemd, by busctl. "systemctl show" would lose the bounds of a
 * command's words, and libsystemd would be a burden to hosts without systemd.
 */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <json-c/json_util.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/host.h"
#include "../common/memory.h"
#include "bus.h"

#define SYSTEMD		"org.freedesktop.systemd1"
#define ROOT_OBJECT	"/org/freedesktop/systemd1"
#define MANAGER		"org.freedesktop.systemd1.Manager"
#define PROPERTIES	"org.freedesktop.DBus.Properties"

/* Takes an object, an interface, a method, and the types and the arguments. */
#define CALL(...)							\
	call((const char *[]){ "busctl", "--json=short", "--timeout=600", \
			       "--", "call", SYSTEMD, __VA_ARGS__, NULL })

/* Returns the first value of the reply, if it has any. */
static json_object *call(const char **command)
{
	int ends[2], status;
	json_object *reply;
	pid_t child;

	if (!host_has("/run/systemd", "system"))
		errx(EXIT_FAILURE,
		     "systemd is not running; start programs with \"sdpctl run\"");
	child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0)
		err(EXIT_FAILURE, "cannot start busctl");
	if (!child) {
		if (dup2(ends[1], STDOUT_FILENO) >= 0)
			execvp(command[0], (char **)command);
		warn("busctl");
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	reply = json_object_from_fd(ends[0]);
	close(ends[0]);
	if (waitpid(child, &status, 0) < 0 || status)
		errx(EXIT_FAILURE, "no answer from systemd over D-Bus");
	return list_item(json_object_object_get(reply, "data"), 0);
}

/* The properties. systemd loads the unit for this, and follows an alias. */
json_object *bus_unit(const char *name)
{
	char label[3 * NAME_MAX + 1] = "", *end = label;

	for (size_t i = 0; name[i] && i < NAME_MAX; i++) {
		unsigned char letter = name[i];

		if (isalpha(letter) || (i && isdigit(letter)))
			*end++ = name[i];
		else
			end += sprintf(end, "_%02x", letter);
	}
	return CALL(must_format(ROOT_OBJECT "/unit/%s", label), PROPERTIES,
		    "GetAll", "s", "");
}

/* The loaded ones, each as a list that starts with its name. */
json_object *bus_units_like(const char *pattern)
{
	return CALL(ROOT_OBJECT, MANAGER, "ListUnitsByPatterns", "asas", "0",
		    "1", pattern);
}

/* What every service starts from. */
json_object *bus_manager_environment(void)
{
	static json_object *variant;

	if (!variant)
		variant = CALL(ROOT_OBJECT, PROPERTIES, "Get", "ss", MANAGER,
			       "Environment");
	return json_object_object_get(variant, "data");
}

void bus_reload(void)
{
	CALL(ROOT_OBJECT, MANAGER, "Reload");
}

json_object *fact(json_object *unit, const char *name)
{
	return json_object_object_get(json_object_object_get(unit, name),
				      "data");
}

const char *fact_text(json_object *unit, const char *name)
{
	return json_object_get_string(fact(unit, name)) ?: "";
}

uint64_t fact_number(json_object *unit, const char *name)
{
	return json_object_get_uint64(fact(unit, name));
}

bool fact_is(json_object *unit, const char *name, const char *value)
{
	return !strcmp(fact_text(unit, name), value);
}

bool fact_holds(json_object *unit, const char *name)
{
	return json_object_get_boolean(fact(unit, name));
}

size_t list_length(json_object *list)
{
	return json_object_is_type(list, json_type_array) ?
	       json_object_array_length(list) : 0;
}

json_object *list_item(json_object *list, size_t index)
{
	return index < list_length(list) ?
	       json_object_array_get_idx(list, index) : NULL;
}

const char *list_text(json_object *list, size_t index)
{
	return json_object_get_string(list_item(list, index)) ?: "";
}

bool list_has(json_object *list, const char *text)
{
	for (size_t i = 0; i < list_length(list); i++)
		if (!strcmp(list_text(list, i), text))
			return true;
	return false;
}
