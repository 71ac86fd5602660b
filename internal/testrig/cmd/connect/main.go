// Command connect floods the sandbox's proxy: connect HOST:PORT AT_ONCE EACH.
// It opens AT_ONCE connections before it uses any, and each is then made anew EACH times in all.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
)

func main() {
	target := os.Args[1]
	atOnce, _ := strconv.Atoi(os.Args[2])
	each, _ := strconv.Atoi(os.Args[3])
	conns := make([]net.Conn, atOnce)
	for i := range conns {
		conns[i] = dialProxy()
	}
	var all sync.WaitGroup
	for _, conn := range conns {
		all.Go(func() {
			for round := range each {
				if round > 0 {
					conn = dialProxy()
				}
				_, _ = fmt.Fprintf(conn, "GET http://%s/ HTTP/1.1\r\nHost: %[1]s\r\nConnection: close\r\n\r\n", target)
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}
		})
	}
	all.Wait()
}

func dialProxy() net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(os.Getenv("HTTP_PROXY"), "http://"))
	if err != nil {
		log.Fatal(err)
	}
	return conn
}
