# SPDX-License-Identifier: GPL-2.0
"""An ordinary echo service, on the socket that systemd hands it."""

import socket

listener = socket.socket(fileno=3)
while True:
    with listener.accept()[0] as connection:
        while data := connection.recv(1 << 16):
            connection.sendall(data)
