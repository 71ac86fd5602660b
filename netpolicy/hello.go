package netpolicy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

// The numbers of RFC 8446, appendix B.
const (
	recordChangeCipherSpec = 20
	recordAlert            = 21
	recordHandshake        = 22
	recordHeartbeat        = 24
	recordHeader           = 5

	typeClientHello = 1
	messageHeader   = 4

	extensionServerName = 0

	maxFinished = 96 // TLS 1.2's Finished, encrypted with AES-CBC and SHA-384
)

// A violation is what inspection refuses. Its text is the Verdict's reason.
type violation string

func (v violation) Error() string { return string(v) }

const errBadHello = violation(ReasonBadHello)

// A tlsFilter passes on a client's TLS records, each hello only once it has been checked whole.
type tlsFilter struct {
	in      *bufio.Reader
	host    rule.Host
	cleared int    // bytes of in that may go
	greeted bool   // a hello has passed
	begun   []byte // what has passed of a message that may be a second hello
	settled bool   // no server would take another hello
}

func (f *tlsFilter) Read(p []byte) (int, error) {
	if f.cleared == 0 && !f.settled {
		if err := f.clearNext(); err != nil {
			return 0, err
		}
	}
	if f.settled {
		return f.in.Read(p)
	}
	n, err := f.in.Read(p[:min(len(p), f.cleared)])
	f.cleared -= n
	return n, err
}

// clearNext judges the next record. After a HelloRetryRequest, a second hello may come behind
// a ChangeCipherSpec and any amount of early data, so only a handshake record ends the watch.
func (f *tlsFilter) clearNext() error {
	if !f.greeted {
		return f.clearHello()
	}
	kind, length, err := peekRecordHeader(f.in, 0)
	switch {
	case err != nil:
		return err
	case kind < recordChangeCipherSpec, kind > recordHeartbeat, kind == recordHandshake && length == 0:
		return errBadHello
	case recordHeader+length > f.in.Size():
		return errBadHello
	case kind != recordHandshake:
		f.cleared = recordHeader + length
		return nil
	}
	if f.begun != nil {
		return f.clearHello()
	}
	record, err := f.in.Peek(recordHeader + length)
	if err != nil {
		return err
	}
	switch start := record[recordHeader:]; {
	case start[0] != typeClientHello:
		f.settled = true
	case length <= maxFinished && (length < messageHeader || length < messageSize(start)):
		// TLS 1.2's encrypted Finished can start like a hello, and its sender waits for
		// an answer. No server acts on part of a hello, so holding back the rest is enough.
		f.begun, f.cleared = bytes.Clone(start), len(record)
	default:
		return f.clearHello()
	}
	return nil
}

func (f *tlsFilter) clearHello() error {
	body, size, err := peekHello(f.in, f.begun)
	if errors.Is(err, bufio.ErrBufferFull) {
		return errBadHello
	} else if err != nil {
		return err
	}
	name, err := serverName(body)
	if err != nil {
		return err
	}
	if _, literal := f.host.Addr(); !names(name, f.host) && (name != "" || !literal) {
		return violation(ReasonTLSNameMismatch)
	}
	f.cleared, f.greeted, f.begun = size, true, nil
	return nil
}

func peekRecordHeader(in *bufio.Reader, offset int) (kind byte, length int, err error) {
	buf, err := in.Peek(offset + recordHeader)
	if err != nil {
		return 0, 0, err
	}
	return buf[offset], int(binary.BigEndian.Uint16(buf[offset+3:])), nil
}

// peekHello adds records to message until it is a whole ClientHello. They must fit in's
// buffer and end where it ends. It returns the hello's body and the records' size.
func peekHello(in *bufio.Reader, message []byte) (body []byte, size int, err error) {
	for {
		kind, length, err := peekRecordHeader(in, size)
		if err != nil {
			return nil, 0, err
		}
		if kind != recordHandshake || length == 0 {
			return nil, 0, errBadHello
		}
		size += recordHeader + length
		buf, err := in.Peek(size)
		if err != nil {
			return nil, 0, err
		}
		if message = append(message, buf[size-length:]...); message[0] != typeClientHello {
			return nil, 0, errBadHello
		}
		if len(message) < messageHeader {
			continue
		}
		switch want := messageSize(message); {
		case want > in.Size(), len(message) > want:
			return nil, 0, errBadHello
		case len(message) == want:
			return message[messageHeader:], size, nil
		}
	}
}

func messageSize(message []byte) int { return messageHeader + number(message[1:messageHeader]) }

// serverName returns the one name in a hello's body, or "" if it has none.
func serverName(body []byte) (string, error) {
	bad := false
	hello := &fields{body, &bad}
	hello.take(2 + 32) // version, random
	hello.vector(1)    // session
	hello.vector(2)    // cipher suites
	hello.vector(1)    // compression methods
	name := ""
	if hello.more() {
		for extensions := hello.vector(2); extensions.more(); {
			kind, data := number(extensions.take(2)), extensions.vector(2)
			if kind != extensionServerName {
				continue
			}
			list := data.vector(2)
			nameType, text := number(list.take(1)), list.vector(2).rest
			if name != "" || nameType != 0 || len(text) == 0 || list.more() || data.more() {
				return "", errBadHello
			}
			name = string(text)
		}
	}
	if bad || hello.more() {
		return "", errBadHello
	}
	return name, nil
}

// fields reads TLS's length-prefixed structures. To read past an end sets *bad.
type fields struct {
	rest []byte
	bad  *bool
}

func (f *fields) more() bool { return len(f.rest) > 0 && !*f.bad }

func (f *fields) take(n int) (taken []byte) {
	if n > len(f.rest) {
		*f.bad = true
		return nil
	}
	taken, f.rest = f.rest[:n], f.rest[n:]
	return taken
}

func (f *fields) vector(lengthBytes int) *fields {
	return &fields{f.take(number(f.take(lengthBytes))), f.bad}
}

func number(bigEndian []byte) (n int) {
	for _, b := range bigEndian {
		n = n<<8 | int(b)
	}
	return n
}
