/* SPDX-License-Identifier: GPL-2.0 */
/* Allocation that ends the program when it fails. */
#ifndef SDPCTL_MEMORY_H
#define SDPCTL_MEMORY_H

#include <stdarg.h>
#include <stddef.h>

void *must(void *allocated);
char *must_vformat(const char *format, va_list args)
	__attribute__((format(printf, 1, 0)));
char *must_format(const char *format, ...)
	__attribute__((format(printf, 1, 2)));
void *must_extend(void *array, size_t count, size_t size);

/* Adds a zeroed element to an array that starts as NULL, and points to it. */
#define APPEND(array, count) ({					\
	typeof(array) *_array = &(array);			\
	size_t _index = (count)++;				\
								\
	*_array = must_extend(*_array, _index, sizeof(**_array));	\
	*_array + _index;					\
})

#endif /* SDPCTL_MEMORY_H */
