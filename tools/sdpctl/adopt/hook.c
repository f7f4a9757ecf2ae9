// SPDX-License-Identifier: GPL-2.0
/*
 * The cgroup/sock_create program that hands new sockets to the module. It is
 * one call of a kfunc, which is too little to be worth a compiler for BPF.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "../../libsdp/convert.h"
#include "../common/text.h"
#include "../sdpctl.h"
#include "adopt.h"

#define MODULE		"ib_sdp"
#define KFUNC		"bpf_sdp_adopt"
#define HOOK_NAME	"sdp_adopt"
#define HOOK_TYPE	BPF_CGROUP_INET_SOCK_CREATE

/* The kernel's limit for one cgroup and type. */
#define HOOKS_MAX	64

#define INSN(op, ...)	((struct bpf_insn){ .code = (op), __VA_ARGS__ })
#define MOVE(reg, to)	INSN(BPF_ALU64 | BPF_MOV, .dst_reg = (reg), .imm = (to))
#define EXIT		INSN(BPF_JMP | BPF_EXIT)

static int find_kfunc(void)
{
	struct btf *kernel = btf__load_vmlinux_btf(), *module = NULL;
	int id = -ENOENT;

	if (kernel)
		module = btf__load_module_btf(MODULE, kernel);
	if (module)
		id = btf__find_by_name_kind(module, KFUNC, BTF_KIND_FUNC);
	btf__free(module);
	btf__free(kernel);
	return id;
}

static int open_module_btf(void)
{
	for (uint32_t id = 0; !bpf_btf_get_next_id(id, &id); ) {
		char name[sizeof(MODULE)] = "";
		struct bpf_btf_info info = {
			.name = (uintptr_t)name,
			.name_len = sizeof(name),
		};
		int fd = bpf_btf_get_fd_by_id(id);
		uint32_t len = sizeof(info);

		if (fd < 0)
			continue;
		if (!bpf_obj_get_info_by_fd(fd, &info, &len) &&
		    info.kernel_btf && !strcmp(name, MODULE))
			return fd;
		close(fd);
	}
	return -errno;
}

static int load(int kfunc, int btf, bool no_mptcp)
{
	const struct bpf_insn code[] = {
		/* Refuse MPTCP as a kernel without it does. */
		INSN(BPF_LDX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_2,
		     .src_reg = BPF_REG_1,
		     .off = offsetof(struct bpf_sock, protocol)),
		INSN(BPF_JMP | BPF_JNE, .dst_reg = BPF_REG_2, .off = 4,
		     .imm = no_mptcp ? IPPROTO_MPTCP : -1),
		MOVE(BPF_REG_1, -EPROTONOSUPPORT),
		INSN(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_set_retval),
		MOVE(BPF_REG_0, 0),
		EXIT,
		/* Allow any other socket, adopted or not. */
		INSN(BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL,
		     .off = 1, .imm = kfunc),
		MOVE(BPF_REG_0, 1),
		EXIT,
	};
	/* A kfunc's offset is an index, where 0 stands for the kernel. */
	const int modules[] = { 0, btf };
	const struct bpf_prog_load_opts options = {
		.sz = sizeof(options),
		.expected_attach_type = HOOK_TYPE,
		.fd_array = modules,
	};

	return bpf_prog_load(BPF_PROG_TYPE_CGROUP_SOCK, HOOK_NAME, "GPL", code,
			     ARRAY_SIZE(code), &options);
}

/* Returns the program; or -errno, with a sentence in @why. */
int hook_load(bool no_mptcp, const char **why)
{
	static struct text cause;
	int kfunc, btf, hook;

	libbpf_set_print(NULL);
	*why = "ib_sdp is not loaded (modprobe ib_sdp)";
	if (!convert_module_present() && !convert_is_barred())
		return -ENOENT;
	*why = "that needs Linux 6.12, and an ib_sdp built with BTF (pahole)";
	kfunc = find_kfunc();
	if (kfunc < 0)
		return -ENOENT;

	btf = open_module_btf();
	hook = btf < 0 ? btf : load(kfunc, btf, no_mptcp);
	if (btf >= 0)
		close(btf);
	if (hook == -EPERM) {
		*why = "that needs root";
	} else if (hook < 0) {
		cause = text_format("the kernel says \"%s\"; is it Linux 6.12?",
				    strerror(-hook));
		*why = cause.s;
	}
	return hook;
}

/* Returns our program of this very cgroup, not an ancestor's; or -ENOENT. */
int hook_find(int cgroup)
{
	uint32_t ids[HOOKS_MAX], count = HOOKS_MAX;
	int error = bpf_prog_query(cgroup, HOOK_TYPE, 0, NULL, ids, &count);

	for (uint32_t i = 0; !error && i < count; i++) {
		int fd = bpf_prog_get_fd_by_id(ids[i]);
		struct bpf_prog_info info = { 0 };
		uint32_t len = sizeof(info);

		if (fd == -ENOENT)
			continue;
		if (fd < 0)
			return fd;
		if (!bpf_obj_get_info_by_fd(fd, &info, &len) &&
		    !strcmp(info.name, HOOK_NAME))
			return fd;
		close(fd);
	}
	return error ?: -ENOENT;
}

/* Puts @hook in the place of our earlier one, or with -1 removes that. */
int hook_attach(int cgroup, int hook)
{
	int old = hook_find(cgroup), error = 0;

	if (old < 0 && (old != -ENOENT || hook < 0))
		return old;
	if (hook >= 0)
		error = bpf_prog_attach(hook, cgroup, HOOK_TYPE,
					BPF_F_ALLOW_MULTI);
	if (old < 0)
		return error;
	if (!error)
		error = bpf_prog_detach2(old, cgroup, HOOK_TYPE);
	close(old);
	return error;
}
