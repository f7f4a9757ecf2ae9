/* SPDX-License-Identifier: GPL-2.0 */
/* Text for people: units, colour, paragraphs and progress. */
#ifndef SDPCTL_TEXT_H
#define SDPCTL_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Returned by value, so that one call of printf() can take several. */
struct text {
	char s[512];
};

enum style { PLAIN, BOLD, DIM, RED, GREEN, YELLOW, CYAN };

struct text text_format(const char *format, ...)
	__attribute__((format(printf, 1, 2)));
struct text text_escape(const char *untrusted);
struct text text_size(unsigned long long bytes);
struct text text_bytes(double bytes);
struct text text_bandwidth(double bytes_per_second);
struct text text_duration(double seconds);
struct text text_bar(int length, bool solid);

bool text_starts_with(const char *text, const char *prefix);
int text_width(const char *text);
bool text_is_terminal(int fd);

void text_print(enum style style, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void text_wrap(int indent, const char *text);

void text_progress(int done, int total, const char *what);
void text_progress_end(void);

#endif /* SDPCTL_TEXT_H */
