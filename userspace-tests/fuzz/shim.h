/* SPDX-License-Identifier: GPL-2.0 */
/* The little that kernel/proto/ takes from the kernel's own headers. */
#ifndef FUZZ_SHIM_H
#define FUZZ_SHIM_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>

#include <linux/types.h>

#define u8		__u8
#define u16		__u16
#define u32		__u32
#define u64		__u64
#define s32		__s32

#define cpu_to_be16	htobe16
#define cpu_to_be32	htobe32
#define cpu_to_be64	htobe64
#define be16_to_cpu	be16toh
#define be32_to_cpu	be32toh
#define be64_to_cpu	be64toh

#define __packed	__attribute__((packed))
#define fallthrough	__attribute__((__fallthrough__))

#define offsetofend(type, ...) \
	(offsetof(type, __VA_ARGS__) + sizeof(((type *)0)->__VA_ARGS__))

#endif /* FUZZ_SHIM_H */
