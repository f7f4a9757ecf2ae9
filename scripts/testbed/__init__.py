# SPDX-License-Identifier: GPL-2.0
"""QEMU guests with software RDMA devices; see Documentation/testing.rst."""
