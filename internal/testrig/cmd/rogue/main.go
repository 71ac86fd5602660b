// Command rogue makes the attempts of e2e/hostile that a shell cannot. It is static, so it runs in any image.
//
//	rogue send NETWORK ADDRESS     send stdin, and print the reply
//	rogue tls PROXY TARGET NAME    CONNECT to TARGET, say hello to NAME, and print the reply to a GET
//	rogue intrude PID              try each way into a process, and print those that worked
//	rogue signal PID               send it every signal, by each system call that can
//	rogue throttle PID             take its allowance of CPU time away
package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// patience only keeps a lost reply from hanging a test.
const patience = time.Minute

func main() {
	if err := run(append(os.Args[1:], "", "", "", "")); err != nil {
		fmt.Println("rogue:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch args[0] {
	case "send":
		return send(args[1], args[2])
	case "tls":
		return hello(args[1], args[2], args[3])
	}
	attempt, known := onProcess[args[0]]
	if !known {
		return fmt.Errorf("unknown mode %q", args[0])
	}
	pid, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	return attempt(pid)
}

func dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

func send(network, address string) error {
	conn, err := dial(network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	message, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	if network == "udp" {
		_, err = io.CopyN(os.Stdout, conn, 1) // a datagram socket never ends
	} else {
		_, err = io.Copy(os.Stdout, conn)
	}
	return err
}

func hello(proxy, target, name string) error {
	conn, err := dial("tcp", proxy)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	reply, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("CONNECT: %s", reply.Status)
	}
	tunnel := tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	if _, err := io.WriteString(tunnel, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, tunnel)
	return err
}
