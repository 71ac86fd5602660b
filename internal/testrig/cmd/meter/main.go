// Command meter is the benchmarks' client, the same inside a sandbox and out. It prints one number, in nanoseconds.
//
//	meter download URL    how long the body took, through $HTTP_PROXY if that is set
//	meter tunnel URL      the same, through a CONNECT tunnel
//	meter chunks URL      the median age of the lines `data: {"sent":UNIX_NANOSECONDS`, posting with $MODEL_KEY
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

func main() {
	measure := map[string]func(string) time.Duration{"download": download, "tunnel": tunnel, "chunks": chunks}[os.Args[1]]
	fmt.Println(measure(os.Args[2]).Nanoseconds())
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func download(url string) time.Duration {
	start := time.Now()
	drain(must(http.Get(url))) //nolint:bodyclose // the process ends
	return time.Since(start)
}

func tunnel(url string) time.Duration {
	start := time.Now()
	req := must(http.NewRequest(http.MethodGet, url, nil))
	conn := must(net.Dial("tcp", strings.TrimPrefix(os.Getenv("HTTP_PROXY"), "http://")))
	replies := bufio.NewReader(conn)
	must(fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", req.Host))
	for line := ""; line != "\r\n"; {
		line = must(replies.ReadString('\n'))
	}
	must(0, req.Write(conn))
	drain(must(http.ReadResponse(replies, req))) //nolint:bodyclose // the process ends
	return time.Since(start)
}

func drain(resp *http.Response) {
	size := must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, make([]byte, 256<<10)))
	if resp.StatusCode != http.StatusOK || size != resp.ContentLength {
		log.Fatalf("%s, with %d of %d bytes", resp.Status, size, resp.ContentLength)
	}
}

func chunks(url string) time.Duration {
	req := must(http.NewRequest(http.MethodPost, url, strings.NewReader(`{"model":"m","stream":true}`)))
	req.Header.Set("X-Api-Key", os.Getenv("MODEL_KEY"))
	resp := must(http.DefaultClient.Do(req)) //nolint:bodyclose // the process ends
	var ages []time.Duration
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		var sent int64
		if _, err := fmt.Sscanf(lines.Text(), `data: {"sent":%d`, &sent); err == nil {
			ages = append(ages, time.Since(time.Unix(0, sent)))
		}
	}
	if len(ages) == 0 {
		log.Fatalf("%s, and no chunk", resp.Status)
	}
	slices.Sort(ages)
	return ages[len(ages)/2]
}
