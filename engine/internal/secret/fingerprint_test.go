package secret

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/text/redact"
)

func TestFingerprintIsFoundWhereverTheTextIsCut(t *testing.T) {
	const secret = "key-0123456789"
	for text, want := range map[string]bool{secret: true, "a key-" + secret + "\xff": true, "a " + secret[1:] + " " + secret[:13]: false} {
		for cut := range len(text) {
			scan := Scan{Stream: redact.Stream{Set: new(redact.Set)}, forgotten: []fingerprint{fingerprintOf([]byte(secret))}}
			_, _ = strings.NewReader(text[:cut]).WriteTo(&scan)
			_, _ = strings.NewReader(text[cut:]).WriteTo(&scan)
			if scan.Found != want {
				t.Errorf("%q cut at %d: found is %v", text, cut, scan.Found)
			}
		}
	}
}
