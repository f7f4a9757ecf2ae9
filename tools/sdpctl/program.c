// SPDX-License-Identifier: GPL-2.0
/* Finds the binary that a command will start, and tells what kind it is. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "golang.h"
#include "program.h"

/* The kernel's limits on "#!". */
#define SHEBANG_MAX	256
#define SHEBANG_DEPTH	5

static bool is_executable(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK);
}

/* Searches @folders as execvp() does $PATH. */
bool program_find(const char *command, const char *folders, char path[PATH_MAX])
{
	if (strchr(command, '/'))
		return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX &&
		       is_executable(path);

	for (const char *dir = folders;; dir++) {
		int len = (int)strcspn(dir, ":");

		if (snprintf(path, PATH_MAX, "%.*s%s%s", len, dir,
			     len ? "/" : "", command) < PATH_MAX &&
		    is_executable(path))
			return true;
		dir += len;
		if (!*dir)
			return false;
	}
}

static bool find(const char *command, char path[PATH_MAX])
{
	return program_find(command, getenv("PATH") ?: "/bin:/usr/bin", path);
}

/* If @path is a script, replaces it with its interpreter. */
static bool follow_shebang(char path[PATH_MAX])
{
	FILE *file = fopen(path, "re");
	char line[SHEBANG_MAX], *word, *rest;
	bool is_script;

	if (!file)
		return false;
	is_script = fgets(line, sizeof(line), file) && !strncmp(line, "#!", 2);
	fclose(file);
	if (!is_script)
		return false;

	word = strtok_r(line + 2, " \t\n", &rest);
	/* env only starts the real one, after its options and variables. */
	if (word && !strcmp(basename(word), "env"))
		do
			word = strtok_r(NULL, " \t\n", &rest);
		while (word && (word[0] == '-' || strchr(word, '=')));
	return word && find(word, path);
}

/* Whether the loader will distrust the environment. */
static bool is_privileged(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return false;
	return ((st.st_mode & S_ISUID) && st.st_uid != getuid()) ||
	       ((st.st_mode & S_ISGID) && st.st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool is_native(const GElf_Ehdr *header)
{
	const Elf32_Ehdr *own;	/* both classes begin alike */
	Dl_info self;

	if (!dladdr(is_native, &self))
		return true;
	own = self.dli_fbase;
	return header->e_machine == own->e_machine &&
	       header->e_ident[EI_CLASS] == own->e_ident[EI_CLASS] &&
	       header->e_ident[EI_DATA] == own->e_ident[EI_DATA];
}

static bool has_loader(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

static Elf_Scn *find_section(Elf *elf, const char *wanted)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;

	while ((section = elf_nextscn(elf, section))) {
		const char *name = NULL;
		GElf_Shdr header;

		if (gelf_getshdr(section, &header))
			name = elf_strptr(elf, names, header.sh_name);
		if (name && !strcmp(name, wanted))
			return section;
	}
	return NULL;
}

/* Go bypasses libc even when linked to it. These sections outlast strip. */
static bool is_go(Elf *elf)
{
	return find_section(elf, ".go.buildinfo") ||
	       find_section(elf, ".note.go.buildid");
}

static bool wants_mptcp(Elf *elf)
{
	Elf_Data *info = elf_rawdata(find_section(elf, ".go.buildinfo"), NULL);

	return info && info->d_buf &&
	       golang_built_for_mptcp(info->d_buf, info->d_size);
}

static enum program_kind classify_elf(Elf *elf)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header))
		return PROGRAM_DYNAMIC;
	if (!is_native(&header))
		return PROGRAM_FOREIGN;
	return !has_loader(elf) || is_go(elf) ? PROGRAM_DIRECT :
						PROGRAM_DYNAMIC;
}

static struct program classify_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct program program = { .kind = PROGRAM_DYNAMIC };
	Elf *elf;

	if (fd < 0)
		return program;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	program.kind = classify_elf(elf);
	program.wants_mptcp = wants_mptcp(elf);
	elf_end(elf);
	close(fd);
	return program;
}

/* A command that cannot be found or read is left for execvp() to judge. */
struct program program_classify(const char *command)
{
	char path[PATH_MAX];

	if (!find(command, path))
		return (struct program){ .kind = PROGRAM_DYNAMIC };
	for (int depth = 0; depth < SHEBANG_DEPTH; depth++)
		if (!follow_shebang(path))
			break;
	if (is_privileged(path))
		return (struct program){ .kind = PROGRAM_PRIVILEGED };
	return classify_file(path);
}
