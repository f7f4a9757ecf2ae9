// SPDX-License-Identifier: GPL-2.0
/* A terminal that is drawn over again and again, and left as it was found. */
#include <err.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "../../traffic/traffic.h"
#include "../common/text.h"
#include "../sdpctl.h"
#include "screen.h"

/* The alternate screen, with no cursor, and with long lines cut off. */
#define ENTER		"\033[?1049h\033[?25l\033[?7l"
#define LEAVE		"\033[?7h\033[?25h\033[?1049l"
#define CLEAR		"\033[H\033[J"
#define FRAME_SIZE	65536

static struct termios found;
static bool has_keys;
static int signals;

struct winsize screen_size(void)
{
	struct winsize size = { 0 };

	if (!text_is_terminal(STDOUT_FILENO))
		return size;
	/* A serial line does not know its size. */
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_col ||
	    !size.ws_row)
		return (struct winsize){ .ws_row = 24, .ws_col = 80 };
	return size;
}

/* tcdrain() stops a background job before it can take the shell's modes. */
static void enter(void)
{
	has_keys = !tcdrain(STDIN_FILENO) && !tcgetattr(STDIN_FILENO, &found);
	if (has_keys) {
		struct termios modes = found;

		modes.c_lflag &= ~(ICANON | ECHO);
		modes.c_cc[VMIN] = 1;
		modes.c_cc[VTIME] = 0;
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
	fputs(ENTER, stdout);
}

static void leave(void)
{
	fputs(LEAVE, stdout);
	fflush(stdout);
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &found);
}

void screen_open(void)
{
	static const int numbers[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH,
	};
	static char frame[FRAME_SIZE], last_words[BUFSIZ];
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&set, numbers[i]);
	signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (signals < 0)
		err(EXIT_FAILURE, "signalfd");
	sigprocmask(SIG_BLOCK, &set, NULL);

	/* A frame that comes in one piece does not flicker. */
	setvbuf(stdout, frame, _IOFBF, sizeof(frame));
	/* An error is to be seen, so it waits until the screen is left. */
	setvbuf(stderr, last_words, _IOFBF, sizeof(last_words));
	enter();
	atexit(leave);
}

void screen_clear(void)
{
	fputs(CLEAR, stdout);
}

/* Unlike SIGSTOP, SIGTSTP does not stop a job that no shell could continue. */
static void suspend(void)
{
	sigset_t stop;

	leave();
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	enter();
}

static enum screen_event take_signal(void)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return SCREEN_QUIT;
	if (info.ssi_signo == SIGTSTP)
		suspend();
	else if (info.ssi_signo != SIGWINCH)
		return SCREEN_QUIT;
	return SCREEN_STALE;
}

static enum screen_event take_key(void)
{
	char key;

	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q')
		return SCREEN_QUIT;
	return SCREEN_STALE;
}

enum screen_event screen_wait(double deadline)
{
	struct pollfd sources[] = {
		{ .fd = signals, .events = POLLIN },
		{ .fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN },
	};

	if (fflush(stdout))
		return SCREEN_QUIT;
	if (poll(sources, ARRAY_SIZE(sources),
		 ceil(1000 * fmax(deadline - traffic_now(), 0))) <= 0)
		return SCREEN_TIME_UP;
	return sources[0].revents ? take_signal() : take_key();
}
