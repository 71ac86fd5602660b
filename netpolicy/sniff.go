package netpolicy

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A protocol is what a client's first bytes would be to a server.
type protocol int

const (
	undecided protocol = iota
	speaksTLS
	speaksHTTP
	speaksSSH
	speaksOther
)

const (
	maxSniff   = 4 << 10
	whitespace = " \t\r\n\v\f"
)

// sniff errs towards TLS and HTTP: whatever a lenient server might take for
// one of them goes to the strict parser. start is not empty.
func sniff(start []byte) protocol {
	switch first := start[0]; {
	case first >= recordChangeCipherSpec && first <= recordHeartbeat:
		return sniffRecord(start)
	case first >= 0x80:
		return sniffSSLv2(start)
	}
	return sniffLine(start[:min(len(start), maxSniff)])
}

func sniffRecord(start []byte) protocol {
	switch {
	case len(start) < 2:
		return undecided
	case start[1] == 3:
		return speaksTLS
	case start[0] != recordHandshake && start[0] != recordAlert:
		return speaksOther
	case len(start) <= recordHeader:
		return undecided
	case start[recordHeader] == 1: // a hello or a warning: some servers ignore the record's version
		return speaksTLS
	}
	return speaksOther
}

// sniffSSLv2 looks for two bytes of length, the type of a hello, and a version.
func sniffSSLv2(start []byte) protocol {
	switch {
	case len(start) > 2 && start[2] != typeClientHello, len(start) > 3 && start[3] > 3:
		return speaksOther
	case len(start) > 3:
		return speaksTLS
	}
	return undecided
}

func sniffLine(start []byte) protocol {
	line, _, whole := bytes.Cut(bytes.TrimLeft(start, whitespace), []byte("\n"))
	words := strings.FieldsFunc(string(line), func(r rune) bool { return strings.ContainsRune(whitespace, r) })
	full := len(start) == maxSniff
	switch {
	case len(words) > 0 && !isPrintable(words[0]):
		return speaksOther
	case !whole && !full:
		return undecided
	case !whole && (len(words) == 0 || httpguts.ValidHeaderFieldName(words[0])), isRequestLine(words):
		return speaksHTTP
	case whole && (bytes.HasPrefix(start, []byte("SSH-2.0-")) || bytes.HasPrefix(start, []byte("SSH-1.99-"))):
		return speaksSSH
	}
	return speaksOther
}

func isRequestLine(words []string) bool {
	// HTTP/0.9. Git's own protocol starts the same way, but has a NUL after its path.
	if len(words) == 2 && (words[1][0] == '/' && !strings.Contains(words[1], "\x00host=") || strings.Contains(words[1], "://")) {
		return true
	}
	return slices.ContainsFunc(words[1:], func(word string) bool { return strings.HasPrefix(strings.ToUpper(word), "HTTP/") })
}

func isPrintable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
