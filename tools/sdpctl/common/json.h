/* SPDX-License-Identifier: GPL-2.0 */
/* Building and printing JSON with json-c. */
#ifndef SDPCTL_JSON_H
#define SDPCTL_JSON_H

#include <json-c/json_object.h>
#include <stdbool.h>

struct json_object *json_new(void);

/* Each adds to an object, or with a NULL @key to an array. */
json_object *json_add_object(json_object *parent, const char *key);
json_object *json_add_array(json_object *parent, const char *key);
void json_add_bool(json_object *parent, const char *key, bool value);
void json_add_count(json_object *parent, const char *key, uint64_t value);
/* NAN and NULL become null. */
void json_add_real(json_object *parent, const char *key, double value);
void json_add_string(json_object *parent, const char *key, const char *value);

void json_print(json_object *root);
void json_flush(json_object *root);

#endif /* SDPCTL_JSON_H */
