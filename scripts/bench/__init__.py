# SPDX-License-Identifier: GPL-2.0
"""The benchmark. Documentation/performance.rst gives its method."""
