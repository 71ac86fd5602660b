// Package headstart is imported for its effect, which is a faster start. It has few imports, so it is initialised early.
package headstart

import (
	"crypto/ecdh"
	"crypto/rand"
)

// headroom is never touched, so it takes no memory. It puts the first collection off until after the start.
var headroom []byte //nolint:unused // only the collector looks at it

func init() {
	headroom = make([]byte, 8<<20)
	// go-plugin's certificates are on this curve, whose tables take milliseconds to compute.
	go func() { _, _ = ecdh.P521().GenerateKey(rand.Reader) }()
}
