/* SPDX-License-Identifier: GPL-2.0 */
/* Assertions. A failure prints its place, values and callers, and exits. */
#ifndef CHECK_H
#define CHECK_H

#include <errno.h>
#include <stdbool.h>

/* The longest wait for something that must happen. */
#define MAX_WAIT_MS	30000
/* How long to watch for something that must not. */
#define QUIET_MS	100

void fail_at(const char *file, int line, const char *format, ...)
	__attribute__((noreturn, format(printf, 3, 4)));
void fail_call(const char *file, int line, const char *call, long result,
	       int expected_errno) __attribute__((noreturn));
long now_ms(void);
bool pause_before(long deadline);

#define FAIL(...)	fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) \
	((condition) ? (void)0 : FAIL("not true: %s", #condition))

#define COMPARE(left, op, right, text) do {				\
	long left_ = (long)(left);					\
	long right_ = (long)(right);					\
									\
	if (!(left_ op right_))						\
		FAIL("not true: %s (%ld against %ld; last errno %m)",	\
		     text, left_, right_);				\
} while (0)

#define CHECK_EQ(a, b)	COMPARE(a, ==, b, #a " == " #b)
#define CHECK_GE(a, b)	COMPARE(a, >=, b, #a " >= " #b)
#define CHECK_GT(a, b)	COMPARE(a, >, b, #a " > " #b)
#define CHECK_LE(a, b)	COMPARE(a, <=, b, #a " <= " #b)
#define CHECK_LT(a, b)	COMPARE(a, <, b, #a " < " #b)

/* The call must succeed; yields its result. */
#define OK(call) ({							\
	__auto_type result_ = (call);					\
									\
	if (result_ < 0)						\
		fail_call(__FILE__, __LINE__, #call, result_, 0);	\
	result_;							\
})

/* The call must fail, with this errno. */
#define FAILS(call, error) do {						\
	long failed_ = (call);						\
	int error_ = (error);						\
									\
	if (failed_ != -1 || errno != error_)				\
		fail_call(__FILE__, __LINE__, #call, failed_, error_);	\
} while (0)

#define WAIT_UNTIL(condition) do {					\
	long deadline_ = now_ms() + MAX_WAIT_MS;			\
									\
	while (!(condition))						\
		if (!pause_before(deadline_))				\
			FAIL("never came true: %s", #condition);	\
} while (0)

#endif /* CHECK_H */
