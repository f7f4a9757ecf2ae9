# SPDX-License-Identifier: GPL-2.0
"""The benchmark. Documentation/performance.rst gives its method."""

import sys

from testbed import host

# The real programs are set up as for their tests.
sys.path.append(str(host.ROOT / "userspace-tests/apps"))
