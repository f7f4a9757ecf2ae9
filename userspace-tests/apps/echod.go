// SPDX-License-Identifier: GPL-2.0

// An ordinary echo service. It takes systemd's socket if there is one, and else
// listens on its first argument.
package main

import (
	"io"
	"log"
	"net"
	"os"
	"strconv"
)

func listen() (net.Listener, error) {
	if os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid()) {
		return net.FileListener(os.NewFile(3, "systemd's"))
	}
	return net.Listen("tcp", os.Args[1])
}

func main() {
	listener, err := listen()
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			io.Copy(conn, conn)
			conn.Close()
		}
	}
	log.Fatal(err)
}
