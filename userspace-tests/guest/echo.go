// SPDX-License-Identifier: GPL-2.0

// An ordinary TCP echo pair. The server serves one client. The client sends
// its standard input, and prints what comes back.
package main

import (
	"context"
	"io"
	"log"
	"net"
	"os"
)

// Left as it is, this is what net.Listen uses.
var config net.ListenConfig

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func send(conn net.Conn, from io.Reader) {
	_, err := io.Copy(conn, from)
	check(err)
	check(conn.(*net.TCPConn).CloseWrite())
}

func server(address string) {
	listener, err := config.Listen(context.Background(), "tcp", address)
	check(err)
	conn, err := listener.Accept()
	check(err)
	send(conn, conn)
}

func client(address string) {
	conn, err := net.Dial("tcp", address)
	check(err)
	go send(conn, os.Stdin)
	_, err = io.Copy(os.Stdout, conn)
	check(err)
}

func main() {
	roles := map[string]func(string){"server": server, "client": client}
	if len(os.Args) != 3 || roles[os.Args[1]] == nil {
		log.Fatal("usage: go-echo server|client HOST:PORT")
	}
	roles[os.Args[1]](os.Args[2])
}
