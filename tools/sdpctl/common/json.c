// SPDX-License-Identifier: GPL-2.0
/* Building and printing JSON with json-c. */
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "memory.h"
#include "text.h"

#define REPLACEMENT_CHARACTER	0xfffd
#define LAST_CHARACTER		0x10ffff

struct json_object *json_new(void)
{
	return must(json_object_new_object());
}

static json_object *add(json_object *parent, const char *key,
			json_object *value)
{
	int error = key ? json_object_object_add(parent, key, value) :
			  json_object_array_add(parent, value);

	must(error ? NULL : parent);
	return value;
}

json_object *json_add_object(json_object *parent, const char *key)
{
	return add(parent, key, json_new());
}

json_object *json_add_array(json_object *parent, const char *key)
{
	return add(parent, key, must(json_object_new_array()));
}

void json_add_bool(json_object *parent, const char *key, bool value)
{
	add(parent, key, must(json_object_new_boolean(value)));
}

void json_add_count(json_object *parent, const char *key, uint64_t value)
{
	add(parent, key, must(json_object_new_uint64(value)));
}

void json_add_real(json_object *parent, const char *key, double value)
{
	struct text digits = text_format(value < 1e6 ? "%.6g" : "%.0f", value);

	add(parent, key, isfinite(value) ?
	    must(json_object_new_double_s(value, digits.s)) : NULL);
}

void json_add_string(json_object *parent, const char *key, const char *value)
{
	add(parent, key, value ? must(json_object_new_string(value)) : NULL);
}

/* Returns the bytes that it has used. */
static int print_escaped(const char *text)
{
	wchar_t wide;
	int length = mbtowc(&wide, text, MB_CUR_MAX);
	unsigned int code = length > 0 && wide <= LAST_CHARACTER ?
			    wide : REPLACEMENT_CHARACTER;

	if (code > 0xffff) {
		printf("\\u%04x", 0xd800 + ((code - 0x10000) >> 10));
		code = 0xdc00 + (code & 0x3ff);
	}
	printf("\\u%04x", code);
	return length > 0 ? length : 1;
}

/*
 * Prints @root, and frees it. json-c passes on all bytes from DEL up,
 * though they may be broken UTF-8 or command a terminal.
 */
void json_print(json_object *root)
{
	const int flags = JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *text = json_object_to_json_string_ext(root, flags);

	must((void *)text);
	if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	while (*text) {
		if ((unsigned char)*text < 0x7f)
			putchar_unlocked(*text++);
		else
			text += print_escaped(text);
	}
	json_object_put(root);
}

/* The same, as a line. */
void json_flush(json_object *root)
{
	json_print(root);
	putchar('\n');
}
