package netpolicy

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock-run/paddock/internal/streams"
)

// endToEnd returns header without the fields meant for one hop (RFC 9110, section 7.6.1).
func endToEnd(header http.Header) http.Header {
	kept := http.Header{}
	for name, values := range header {
		switch name {
		case "Connection", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade":
		default:
			if !strings.HasPrefix(name, "Proxy-") {
				kept[name] = values
			}
		}
	}
	for _, list := range header["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			kept.Del(strings.TrimSpace(name))
		}
	}
	return kept
}

// withUpgrade is endToEnd for a message that switches protocols.
func withUpgrade(header http.Header) http.Header {
	kept := endToEnd(header)
	kept["Connection"], kept["Upgrade"] = []string{"Upgrade"}, header["Upgrade"]
	return kept
}

// setFraming states the length as the proxy read it, or chunks if that is
// negative, so that the next hop cannot see the body end anywhere else.
func setFraming(header http.Header, length int64) {
	if length < 0 {
		header.Del("Content-Length")
		header.Set("Transfer-Encoding", "chunked")
	} else {
		header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// writeHead writes start, then the fields and an empty line, in one piece.
func writeHead(dst io.Writer, start string, header http.Header) error {
	buf := bytes.NewBufferString(start + "\r\n")
	_ = header.Write(buf) // a Buffer takes everything
	buf.WriteString("\r\n")
	if _, err := buf.WriteTo(dst); err != nil {
		return streams.ErrWrite
	}
	return nil
}

// writeBody streams body. net/http fills in *trailer when the body ends. A body
// that breaks off gets no last chunk, so the receiver can tell.
func writeBody(dst io.Writer, body io.Reader, chunked bool, trailer *http.Header) error {
	if body == http.NoBody {
		return nil
	}
	if !chunked {
		return streams.Copy(dst, body)
	}
	if err := streams.Copy(chunkWriter{bufio.NewWriter(dst)}, body); err != nil {
		return err
	}
	fields := endToEnd(*trailer)
	maps.DeleteFunc(fields, func(name string, _ []string) bool { return !httpguts.ValidTrailerHeader(name) })
	return writeHead(dst, "0", fields)
}

// A chunkWriter sends each write at once as a chunk, a small one in one piece.
type chunkWriter struct{ out *bufio.Writer }

func (w chunkWriter) Write(p []byte) (int, error) {
	// Flush returns the first error.
	_, _ = fmt.Fprintf(w.out, "%x\r\n", len(p))
	_, _ = w.out.Write(p)
	_, _ = w.out.WriteString("\r\n")
	return len(p), w.out.Flush()
}
