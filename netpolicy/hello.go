package netpolicy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/cryptobyte"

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
	report  func(reason string) // hears of a violation before the caller of Read does
	cleared int                 // bytes of in that may go
	greeted bool                // a hello has passed
	begun   []byte              // what has passed of a message that may be a second hello
	settled bool                // no server would take another hello
}

func (f *tlsFilter) Read(p []byte) (int, error) {
	if f.cleared == 0 && !f.settled {
		if err := f.clearNext(); err != nil {
			if v, ok := errors.AsType[violation](err); ok {
				f.report(string(v))
			}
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

// messageSize reads the 24-bit length that follows a message's type.
func messageSize(message []byte) int {
	return messageHeader + int(binary.BigEndian.Uint32(message)&0xffffff)
}

// serverName returns the one name in a hello's body, or "" if it has none.
func serverName(hello cryptobyte.String) (string, error) {
	var session, suites, compression, extensions, name cryptobyte.String
	ok := hello.Skip(2+32) && // version, random
		hello.ReadUint8LengthPrefixed(&session) && hello.ReadUint16LengthPrefixed(&suites) && hello.ReadUint8LengthPrefixed(&compression) &&
		(hello.Empty() || hello.ReadUint16LengthPrefixed(&extensions)) && hello.Empty()
	for ok && !extensions.Empty() {
		var kind uint16
		var nameType uint8
		var data, list cryptobyte.String
		if ok = extensions.ReadUint16(&kind) && extensions.ReadUint16LengthPrefixed(&data); ok && kind == extensionServerName {
			// Of two names, a server could pick the one that was not checked.
			ok = name.Empty() && data.ReadUint16LengthPrefixed(&list) && data.Empty() &&
				list.ReadUint8(&nameType) && nameType == 0 && list.ReadUint16LengthPrefixed(&name) && list.Empty() && !name.Empty()
		}
	}
	if !ok {
		return "", errBadHello
	}
	return string(name), nil
}
