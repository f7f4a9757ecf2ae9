// SPDX-License-Identifier: GPL-2.0
/* The services that a name stands for, and how they stand. */
#include <err.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "../common/cli.h"
#include "../common/host.h"
#include "../common/memory.h"
#include "../sdpctl.h"
#include "../sockets/sockets.h"
#include "service.h"

#define NAME_LETTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.-\\@"

void names_add(struct names *names, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (!strcmp(names->all[i], name))
			return;
	*APPEND(names->all, names->count) = name;
}

void names_to_json(json_object *parent, const char *key,
		   const struct names *names)
{
	json_object *array = json_add_array(parent, key);

	for (size_t i = 0; i < names->count; i++)
		json_add_string(array, NULL, names->all[i]);
}

static bool has_type(const char *name, const char *suffix)
{
	return !strcmp(strrchr(name, '.') ?: "", suffix);
}

static int stem_length(const char *name)
{
	return (int)(strrchr(name, '.') - name);
}

/* Returns the whole name of a service or socket, or ends the program. */
const char *service_unit_name(const char *typed)
{
	static const char *const other_types[] = {
		".automount", ".device", ".mount", ".path", ".scope", ".slice",
		".swap", ".target", ".timer",
	};
	const char *name = typed;

	if (!has_type(typed, ".service") && !has_type(typed, ".socket"))
		name = must_format("%s.service", typed);
	/* The name of the drop-in's folder is two bytes longer. */
	if (name[strspn(name, NAME_LETTERS)] || strchr("-@.", *name) ||
	    strlen(name) > NAME_MAX - 2)
		cli_fail("\"%s\" is not the name of a unit",
			 text_escape(typed).s);
	for (size_t i = 0; i < ARRAY_SIZE(other_types); i++)
		if (has_type(typed, other_types[i]))
			cli_fail("%s is neither a service nor a socket", typed);
	return name;
}

bool service_is_template(const char *name)
{
	return strchr(name, '@') == name + stem_length(name) - 1;
}

/* Gives "a@" for a.service, a.socket, a@.service and a@b.service. */
const char *service_instance_prefix(const char *name)
{
	const char *end = strchr(name, '@') ?: strrchr(name, '.');

	return must_format("%.*s@", (int)(end - name), name);
}

/* Returns NULL if @name is neither an instance nor a template. */
const char *service_template(const char *name)
{
	return strchr(name, '@') ?
	       must_format("%s.service", service_instance_prefix(name)) : NULL;
}

struct service service_load(const char *name)
{
	struct service unit = { .name = name };
	bool is_template = service_is_template(name);

	if (is_template)
		name = must_format("%.*s" STAND_IN "%s", stem_length(name),
				   name, name + stem_length(name));
	unit.facts = bus_unit(name);
	name = fact_text(unit.facts, "Id");
	if (!strchr(name, '.'))
		errx(EXIT_FAILURE, "systemd does not describe %s", unit.name);
	unit.name = is_template ? service_template(name) ?: name : name;
	return unit;
}

/* Returns NULL if @socket is no socket that systemd has. */
static const char *started_by(json_object *socket)
{
	const char *name = fact_text(socket, "Id");
	json_object *triggers = fact(socket, "Triggers");

	if (!has_type(name, ".socket") ||
	    !fact_is(socket, "LoadState", "loaded"))
		return NULL;
	if (fact_holds(socket, "Accept"))
		return service_template(service_instance_prefix(name));
	return list_length(triggers) ? list_text(triggers, 0) : NULL;
}

/* It runs nothing itself, and is there to start and stop other units. */
bool service_is_wrapper(const struct service *service)
{
	json_object *commands = fact(service->facts, "ExecStartEx");

	for (size_t i = 0; i < list_length(commands); i++)
		if (strcmp(basename(list_text(list_item(commands, i), 0)),
			   "true") != 0)
			return false;
	return commands && fact_is(service->facts, "LoadState", "loaded");
}

static void add_once(struct services *services, struct service service)
{
	for (size_t i = 0; i < services->count; i++)
		if (!strcmp(services->all[i].name, service.name))
			return;
	*APPEND(services->all, services->count) = service;
}

/* Returns whether it has any. */
static bool add_parts(struct services *services, const struct service *wrapper)
{
	json_object *parts = fact(wrapper->facts, "ConsistsOf");
	bool found = false;

	for (size_t i = 0; i < list_length(parts); i++) {
		struct service part;

		if (!has_type(list_text(parts, i), ".service"))
			continue;
		part = service_load(list_text(parts, i));
		if (service_is_wrapper(&part))
			continue;
		add_once(services, part);
		found = true;
	}
	return found;
}

/* A unit that systemd lacks is added too, since its drop-in may remain. */
void services_add(struct services *services, const char *unit_name)
{
	struct service service = service_load(unit_name);
	json_object *socket = service.facts;

	if (has_type(unit_name, ".socket")) {
		if (service_is_template(unit_name))
			errx(EXIT_FAILURE,
			     "%s is a template; name an instance, or the service",
			     unit_name);
		if (!started_by(socket))
			errx(EXIT_FAILURE, "systemd has no usable unit %s",
			     unit_name);
		service = service_load(started_by(socket));
		service.socket = socket;
	}
	if (!service_is_wrapper(&service) || !add_parts(services, &service))
		add_once(services, service);
}

/* The properties of the sockets that start it, as a list. */
static json_object *find_sockets(const struct service *service)
{
	json_object *triggers = fact(service->facts, "TriggeredBy");
	const char *name = service->name;
	json_object *sockets = must(json_object_new_array());
	struct names names = { 0 };

	for (size_t i = 0; i < list_length(triggers); i++)
		names_add(&names, list_text(triggers, i));
	/* systemd forgets a socket that nothing needs just now. */
	names_add(&names,
		  must_format("%.*s.socket",
			      stem_length(name) - service_is_template(name),
			      name));
	if (service->socket)
		names_add(&names, fact_text(service->socket, "Id"));

	for (size_t i = 0; i < names.count; i++) {
		json_object *socket = bus_unit(names.all[i]);

		if (!strcmp(started_by(socket) ?: "", name))
			json_object_array_add(sockets, socket);
	}
	return sockets;
}

/* Returns 0 unless @listener, an item of Listen, is TCP's. */
static unsigned long tcp_port(json_object *listener)
{
	const char *address = list_text(listener, 1);
	const char *port = strrchr(address, ':');

	if (strcmp(list_text(listener, 0), "Stream") != 0 || !port ||
	    !strchr("[0123456789", *address))
		return 0;
	return strtoul(port + 1, NULL, 10);
}

/* Whether @socket listens by TCP on @port, or with 0 on any. */
static bool listens(json_object *socket, unsigned long port)
{
	json_object *listeners = fact(socket, "Listen");

	for (size_t i = 0; i < list_length(listeners); i++) {
		unsigned long own = tcp_port(list_item(listeners, i));

		if (own && (own == port || !port))
			return true;
	}
	return false;
}

bool service_inherits_tcp(const struct service *service)
{
	json_object *sockets = find_sockets(service);

	for (size_t i = 0; i < list_length(sockets); i++)
		if (listens(list_item(sockets, i), 0))
			return true;
	return false;
}

static bool is_running(json_object *unit)
{
	return !fact_is(unit, "ActiveState", "inactive") &&
	       !fact_is(unit, "ActiveState", "failed");
}

static void add_if_older(json_object *unit, uint64_t before,
			 struct names *units)
{
	if (is_running(unit) &&
	    fact_number(unit, "ExecMainStartTimestamp") < before)
		names_add(units, fact_text(unit, "Id"));
}

/*
 * Adds the service, or a template's instances, if running since @before, in
 * microseconds. An instance that serves one connection cannot be restarted.
 */
void service_find_running(const struct service *service, uint64_t before,
			  struct names *units)
{
	const char *name = service->name;
	json_object *instances;

	if (!service_is_template(name)) {
		add_if_older(service->facts, before, units);
		return;
	}
	if (list_length(find_sockets(service)))
		return;
	instances = bus_units_like(must_format("%s*.service",
					       service_instance_prefix(name)));
	for (size_t i = 0; i < list_length(instances); i++)
		add_if_older(bus_unit(list_text(list_item(instances, i), 0)),
			     before, units);
}

/* Adds the socket units whose listener a service has made SDP's for good. */
void service_find_sdp_sockets(const struct service *service,
			      struct names *units)
{
	json_object *sockets = find_sockets(service);
	struct socket_list list = { 0 };

	if (list_length(sockets) && host_has("/proc/net", "sdp"))
		sockets_read_sdp(&list);
	for (size_t i = 0; i < list_length(sockets); i++) {
		json_object *socket = list_item(sockets, i);

		for (size_t row = 0; row < list.count; row++)
			if (list.rows[row].state == TCP_LISTEN &&
			    is_running(socket) &&
			    listens(socket, list.rows[row].local.port))
				names_add(units, fact_text(socket, "Id"));
	}
	sockets_free(&list);
}
