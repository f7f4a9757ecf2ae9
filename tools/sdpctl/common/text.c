// SPDX-License-Identifier: GPL-2.0
/* Text for people: units, colour, paragraphs and progress. */
#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "../sdpctl.h"
#include "text.h"

#define LINE_WIDTH	79
#define PROGRESS_WIDTH	20
#define CLEAR_LINE	"\r\033[K"

struct text text_format(const char *format, ...)
{
	struct text text;
	va_list args;

	va_start(args, format);
	vsnprintf(text.s, sizeof(text.s), format, args);
	va_end(args);
	return text;
}

/* Returns the bytes of the first character, or 0 if it would not be seen. */
static int visible_character(const char *text)
{
	wchar_t wide;
	int length = mbtowc(&wide, text, MB_CUR_MAX);

	return length > 0 && wcwidth(wide) > 0 ? length : 0;
}

/* Writes as \xNN whatever could command a terminal or fake a line. */
struct text text_escape(const char *untrusted)
{
	struct text text = { "" };
	const char *limit = text.s + sizeof(text.s) - MB_CUR_MAX - 4;
	char *out = text.s;

	while (*untrusted && out < limit) {
		int length = visible_character(untrusted);

		if (length && *untrusted != '\\') {
			out = mempcpy(out, untrusted, length);
			untrusted += length;
		} else {
			out += sprintf(out, "\\x%02x",
				       (unsigned char)*untrusted++);
		}
	}
	return text;
}

/* Exactly, and as an option would take it. */
struct text text_size(unsigned long long bytes)
{
	static const char *const units[] = { "", "K", "M", "G" };
	size_t unit = 0;

	for (; bytes && !(bytes % 1024) && unit < ARRAY_SIZE(units) - 1; unit++)
		bytes /= 1024;
	return text_format("%llu%s", bytes, units[unit]);
}

/* Three digits, in the first of the NULL-ended @units that lets them do. */
static struct text scaled(double value, double step, const char *const *units)
{
	for (; value >= 999.5 && units[1]; units++)
		value /= step;
	return text_format("%.*f %s", (value < 99.95) + (value < 9.995), value,
			   *units);
}

struct text text_bytes(double bytes)
{
	static const char *const units[] = {
		"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL
	};

	if (bytes < 999.5)
		return text_format("%.0f B", bytes);
	return scaled(bytes, 1024, units);
}

/* In bits, as links are sold. */
struct text text_bandwidth(double bytes_per_second)
{
	static const char *const units[] = { "kb/s", "Mb/s", "Gb/s", NULL };

	return scaled(bytes_per_second * 8 / 1000, 1000, units);
}

struct text text_duration(double seconds)
{
	static const char *const units[] = { "us", "ms", "s", NULL };

	return scaled(seconds * 1e6, 1000, units);
}

struct text text_bar(int length, bool solid)
{
	const char *mark = solid ? "#" : "=";
	struct text bar = { "" };
	char *end = bar.s;

	if (!strcmp(nl_langinfo(CODESET), "UTF-8"))
		mark = solid ? "\u2588" : "\u2592";
	for (; length > 0 && end + strlen(mark) < bar.s + sizeof(bar.s);
	     length--)
		end = stpcpy(end, mark);
	return bar;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The columns that escaped text takes. */
int text_width(const char *text)
{
	int width = 0;

	while (*text) {
		wchar_t wide;
		int length = *text & 0x80 ? mbtowc(&wide, text, MB_CUR_MAX) : 0;

		width += length > 0 ? wcwidth(wide) : 1;
		text += length > 0 ? length : 1;
	}
	return width;
}

bool text_is_terminal(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && !(type && !strcmp(type, "dumb"));
}

static bool has_colour(void)
{
	static int answer = -1;

	if (answer < 0) {
		const char *refusal = getenv("NO_COLOR");

		answer = text_is_terminal(STDOUT_FILENO) &&
			 !(refusal && *refusal);
	}
	return answer;
}

void text_print(enum style style, const char *format, ...)
{
	static const int codes[] = {
		[BOLD] = 1, [DIM] = 2, [RED] = 31, [GREEN] = 32, [YELLOW] = 33,
		[CYAN] = 36,
	};
	bool styled = style != PLAIN && has_colour();
	va_list args;

	if (styled)
		printf("\033[%dm", codes[style]);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	if (styled)
		fputs("\033[0m", stdout);
}

/* Prints a paragraph. The cursor is already at the column @indent. */
void text_wrap(int indent, const char *text)
{
	int column = indent;

	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length > LINE_WIDTH)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%.*s", column > indent ? " " : "", length,
				 text);
		text += length + strspn(text + length, " ");
	}
	putchar('\n');
}

/* On stderr: a bar that is drawn over on a terminal, and else a line. */
void text_progress(int done, int total, const char *what)
{
	char bar[PROGRESS_WIDTH + 1] = "";

	if (!text_is_terminal(STDERR_FILENO)) {
		fprintf(stderr, "[%d/%d] %s\n", done + 1, total, what);
		return;
	}
	memset(bar, '#', PROGRESS_WIDTH * done / total);
	fprintf(stderr, CLEAR_LINE "[%-*s] %s", PROGRESS_WIDTH, bar, what);
}

void text_progress_end(void)
{
	if (text_is_terminal(STDERR_FILENO))
		fputs(CLEAR_LINE, stderr);
}
