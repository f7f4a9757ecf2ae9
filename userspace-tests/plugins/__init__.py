# SPDX-License-Identifier: GPL-2.0
"""How pytest chooses, orders, times and counts the tests."""
