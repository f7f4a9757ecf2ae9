/* SPDX-License-Identifier: GPL-2.0 */
/* Cases, and how they fail. Each runs in a thread of its own. */
#ifndef WIREPEER_CHECK_H
#define WIREPEER_CHECK_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

/* Longer than any time-out of the module that a case waits for. */
#define MAX_WAIT_SECONDS	90
#define MAX_WAIT_MS		(MAX_WAIT_SECONDS * 1000)
#define POLL_US			5000

struct rig;

struct test_case {
	const char *name;
	void (*run)(struct rig *rig, const void *arg);
	const void *arg;
};

/* Each list ends with an empty entry. */
extern const struct test_case transfer_cases[], dial_cases[], attach_cases[],
	free_cases[], switch_cases[], detach_cases[], record_cases[],
	message_cases[], flood_cases[], key_cases[], silence_cases[],
	repeat_cases[], overlap_cases[], claim_cases[];

/* A case that only waits from here on lets the next one start. */
void step_aside(void);

/* Each program has its own, which ends the case or the process. */
void report_failure(const char *file, int line, const char *cause)
	__attribute__((noreturn));

void fail(const char *file, int line, const char *format, ...)
	__attribute__((noreturn, format(printf, 3, 4)));

#define require(condition, ...) \
	((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))

#define check(condition) \
	((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* For a call that sets errno. */
#define check_call(succeeded) \
	((succeeded) ? (void)0 : fail(__FILE__, __LINE__, #succeeded ": %m"))

#define check_equal(got, wanted) \
	check_equal_at(__FILE__, __LINE__, #got, got, wanted)

static inline void check_equal_at(const char *file, int line, const char *what,
				  long long got, long long wanted)
{
	if (got != wanted)
		fail(file, line, "%s is %lld, not %lld", what, got, wanted);
}

#endif /* WIREPEER_CHECK_H */
