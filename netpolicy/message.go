package netpolicy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock-run/paddock/internal/streams"
)

// maxHead bounds a start line with its header, and a trailer, in both directions.
const maxHead = 64 << 10

var (
	errHeadTooLarge = fmt.Errorf("a header has at most %d KiB", maxHead>>10)
	errNotProxied   = errors.New("this is a proxy: send CONNECT host:port, or a request for a whole http:// URL")
	errScheme       = errors.New("only http:// URLs are forwarded: use CONNECT for https")
	errMalformed    = errors.New("the request is not well-formed HTTP/1")
)

// A request is what the sandbox asked for. Its destination comes from the
// request line alone, never from the Host header.
type request struct {
	method string
	host   string // as sent
	port   int    // 0 if missing or malformed
	path   string // with the query, as sent
	header http.Header
	parsed *http.Request // for the version and the body's framing
}

// peekHead waits for a whole start line and header, and returns a copy without consuming them.
func peekHead(in *bufio.Reader) (string, error) {
	for seen := 0; seen < in.Size(); {
		if _, err := in.Peek(seen + 1); err != nil {
			return "", err
		}
		buf, _ := in.Peek(in.Buffered())
		if buf[0] == '\r' || buf[0] == '\n' { // RFC 9112, section 2.2
			_, _ = in.Discard(1)
			continue
		}
		for ; seen < len(buf); seen++ {
			if head := buf[:seen+1]; bytes.HasSuffix(head, []byte("\n\r\n")) || bytes.HasSuffix(head, []byte("\n\n")) {
				return string(head), nil
			}
		}
	}
	return "", errHeadTooLarge
}

// headerOf returns the fields as they were sent; net/http adds some and removes others.
func headerOf(head string) (http.Header, error) {
	_, fields, _ := strings.Cut(head, "\n")
	header, err := textproto.NewReader(bufio.NewReader(strings.NewReader(fields))).ReadMIMEHeader()
	for name := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errMalformed
		}
	}
	return http.Header(header), err
}

// readRequest consumes the head that peekHead returned. If that names a
// destination the request is not nil, even beside an error.
func readRequest(in *bufio.Reader, head string) (*request, error) {
	line, _, _ := strings.Cut(head, "\n")
	words := strings.Split(line, " ")
	if len(words) != 3 {
		return nil, errMalformed
	}
	req := &request{method: words[0]}
	if req.method == http.MethodConnect {
		req.host, req.port = splitAuthority(words[1], 0)
	} else if err := req.setURL(words[1]); errors.Is(err, errNotProxied) {
		return nil, err
	} else if err != nil {
		return req, err
	}
	var err error
	if req.parsed, err = http.ReadRequest(in); err != nil || req.parsed.ProtoMajor != 1 {
		return req, errMalformed
	}
	if req.header, err = headerOf(head); err != nil {
		return req, errMalformed
	}
	return req, nil
}

func (r *request) setURL(url string) error {
	scheme, authority, ok := strings.Cut(url, "://")
	if !ok || strings.Contains(scheme, "/") {
		return errNotProxied
	}
	authority, _, _ = strings.Cut(authority, "#")
	if end := strings.IndexAny(authority, "/?"); end >= 0 {
		authority, r.path = authority[:end], authority[end:]
	}
	r.path = "/" + strings.TrimPrefix(r.path, "/")
	if !strings.EqualFold(scheme, "http") {
		r.host, r.port = splitAuthority(authority, 443)
		return errScheme
	}
	r.host, r.port = splitAuthority(authority, 80)
	return nil
}

// splitAuthority leaves brackets, userinfo and any other oddity in the host, for the policy to judge.
func splitAuthority(authority string, defaultPort int) (host string, port int) {
	colon := strings.LastIndexByte(authority, ':')
	if colon < 0 || strings.ContainsAny(authority[colon:], "]@") {
		return authority, defaultPort
	}
	n, err := strconv.ParseUint(authority[colon+1:], 10, 16)
	if err != nil {
		n = 0
	}
	return authority[:colon], int(n)
}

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
