/* SPDX-License-Identifier: GPL-2.0 */
/* Questions to systemd. One that gets no answer ends the program. */
#ifndef SDPCTL_BUS_H
#define SDPCTL_BUS_H

#include "../common/json.h"

void bus_reload(void);

/* Answers last as long as the program. */
struct json_object *bus_unit(const char *name);
json_object *bus_units_like(const char *pattern);
json_object *bus_manager_environment(void);

/* A property that this systemd lacks is empty, 0 or false. */
json_object *fact(json_object *unit, const char *name);
const char *fact_text(json_object *unit, const char *name);
uint64_t fact_number(json_object *unit, const char *name);
bool fact_is(json_object *unit, const char *name, const char *value);
bool fact_holds(json_object *unit, const char *name);

/* D-Bus's arrays and structures are both lists. NULL is an empty one. */
size_t list_length(json_object *list);
json_object *list_item(json_object *list, size_t index);
const char *list_text(json_object *list, size_t index);
bool list_has(json_object *list, const char *text);

#endif /* SDPCTL_BUS_H */
