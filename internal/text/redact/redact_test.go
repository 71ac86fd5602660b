package redact

import (
	"encoding/base64"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
)

func setOf(secrets ...string) *Set {
	set := new(Set)
	for _, secret := range secrets {
		set.Add(secret)
	}
	return set
}

// Two letters make secrets overlap, nest and repeat.
func TestAnySplitHidesEverySecretAndKeepsTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string, size int) string {
		out := make([]byte, size)
		for i := range out {
			out[i] = letters[random.IntN(len(letters))]
		}
		return string(out)
	}
	for range 3000 {
		short := word("xy", 8)
		secrets := []string{short, short + word("xy", 4), word("xy", 10)}
		var text string
		for range 6 {
			secret := secrets[random.IntN(3)]
			text += word("xy ", random.IntN(4)) + secret[:min(len(secret), random.IntN(24))]
		}
		var rest []byte
		for i, hiddenTo := 0, 0; i < len(text); i++ {
			for _, secret := range secrets {
				if strings.HasPrefix(text[i:], secret) {
					hiddenTo = max(hiddenTo, i+len(secret))
				}
			}
			if i >= hiddenTo {
				rest = append(rest, text[i])
			}
		}
		stream, got := Stream{Set: setOf(secrets...)}, ""
		for left := text; left != ""; {
			n := random.IntN(min(len(left), 14) + 1)
			got, left = got+stream.Next(left[:n]), left[n:]
		}
		found := stream.Found
		got += stream.Flush()
		if got != stream.Set.Text(text) || strings.ReplaceAll(got, Mask, "") != string(rest) || found != (string(rest) != text) {
			t.Fatalf("secrets %q in %q: got %q (found %v), want %q left", secrets, text, got, found, rest)
		}
	}
}

func TestAStreamHoldsLessThanOneSecret(t *testing.T) {
	stream := Stream{Set: setOf("xxxxxxxx")}
	for range 100 {
		if stream.Next("xxxxx"); len(stream.held) >= 8 {
			t.Fatalf("holding %q", stream.held)
		}
	}
}

func TestSpellings(t *testing.T) {
	const secret = `pa"ss&word/0123456789`
	set, encode := setOf(secret+"\n", "none"), base64.StdEncoding.EncodeToString
	for _, text := range []string{
		secret, url.QueryEscape(secret), `pa\"ss&word/0123456789`, `pa\"ss\u0026word/0123456789`,
		encode([]byte(secret)), encode([]byte(":" + secret)), encode([]byte("u:" + secret)),
	} {
		if left := strings.Replace(set.Text(text), Mask, "", 1); len(left) > 8 {
			t.Errorf("%s leaves %s", text, left)
		}
	}
	if set.Text("none") != "none" {
		t.Error("a placeholder was masked")
	}
}

func TestValueReachesNestedStrings(t *testing.T) {
	const secret = "0123456789"
	result := &event.Result{Output: "a " + secret, Reason: secret, Changes: &event.Changes{LeftOut: []event.LeftOut{{Path: secret}}}}
	setOf(secret).Value(result)
	if result.Output != "a "+Mask || result.Reason != Mask || result.Changes.LeftOut[0].Path != Mask {
		t.Errorf("got %+v, %+v", result, result.Changes)
	}
}
