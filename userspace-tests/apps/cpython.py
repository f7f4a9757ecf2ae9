# SPDX-License-Identifier: GPL-2.0
"""Runs CPython's tests in a guest: cpython.py ADDRESS ADDRESS6 MODULE

They connect to localhost, where there is no RDMA, so their constants become
these addresses as they load. Each test's outcome is printed as a line of JSON.
"""

import json
import re
import socket
import sys
import types
import unittest
from collections import Counter
from importlib.machinery import SourceFileLoader

ADDRESS, ADDRESS6, MODULE = sys.argv[1:]
REPLACEMENTS = {"localhost": ADDRESS, "127.0.0.1": ADDRESS, "::1": ADDRESS6}
# Tests of names and of other protocols, and one that uses up all descriptors.
LEFT_OUT = re.compile(
    "GeneralModule|UDP|SCTP|Unix|SCMRights|CAN|ISOTP|J1939|RDS|VSOCK|TIPC|"
    "Bluetooth|Crypto|QIPCRTR|test_above_fd_setsize")


def readdress(value):
    if isinstance(value, types.CodeType):
        return value.replace(co_consts=readdress(value.co_consts))
    if isinstance(value, tuple):
        return tuple(map(readdress, value))
    return REPLACEMENTS.get(value, value) if isinstance(value, str) else value


def get_code(loader, name, original=SourceFileLoader.get_code):
    code = original(loader, name)
    return readdress(code) if name.startswith("test.") else code


def tcp_pair():
    with socket.create_server((ADDRESS, 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        return client, listener.accept()[0]


def connections():
    """How many have been tried so far, made by TCP, and given a link."""
    with open("/proc/net/sdpstats") as stats, open("/proc/net/snmp") as snmp:
        sdp = dict(line.replace(" ", "").split(":") for line in stats)
        tcp = dict(zip(*(line.split() for line in snmp
                         if line.startswith("Tcp:"))))
    return Counter(
        rdma=int(sdp["active_opens"]), tcp=int(tcp["PassiveOpens"]),
        tried=int(tcp["ActiveOpens"]))


class Result(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        self.before = connections()

    def stopTest(self, test):
        super().stopTest(test)
        print(json.dumps({
            "name": test.id(), "made": connections() - self.before,
            "skipped": bool(self.skipped),
            "faults": [text for _, text in self.errors + self.failures],
        }), flush=True)
        self.errors, self.failures, self.skipped = [], [], []


def cases(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases(test)
        else:
            yield test


def main():
    SourceFileLoader.get_code = get_code
    suite = unittest.defaultTestLoader.loadTestsFromName(f"test.{MODULE}")
    if MODULE == "test_selectors":
        sys.modules["test.test_selectors"].socketpair = tcp_pair
    unittest.TestSuite(test for test in cases(suite)
                       if not LEFT_OUT.search(test.id())).run(Result())


if __name__ == "__main__":
    main()
