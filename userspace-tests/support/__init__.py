# SPDX-License-Identifier: GPL-2.0
"""Helpers that run on the host, and that several subjects share."""
