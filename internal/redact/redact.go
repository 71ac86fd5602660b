// Package redact removes known secrets from text, streams and events.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
)

const (
	// Mask stands where a secret was.
	Mask = "[redacted]"
	// minLength keeps a placeholder such as "none" from blanking ordinary words.
	minLength = 8
)

// Set is the secrets of one run. The zero value is empty, and it is safe for concurrent use.
type Set struct {
	mu    sync.RWMutex
	forms []string // longest first, so that one secret inside another leaves no remainder
}

// Add takes a secret, and the spellings that programs give it without meaning to hide it.
func (s *Set) Add(secret string) {
	secret = strings.TrimSpace(secret)
	if len(secret) < minLength {
		return
	}
	quoted, _ := json.Marshal(secret)
	s.mu.Lock()
	defer s.mu.Unlock()
	forms := append(slices.Clone(s.forms), secret, string(quoted[1:len(quoted)-1]), url.QueryEscape(secret),
		base64.RawStdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3])))
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.forms = slices.Compact(forms)
}

func (s *Set) snapshot() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.forms
}

// Text masks every secret in text.
func (s *Set) Text(text string) string {
	for _, form := range s.snapshot() {
		text = strings.ReplaceAll(text, form, Mask)
	}
	return text
}

// Empty says whether there is nothing to mask.
func (s *Set) Empty() bool { return len(s.snapshot()) == 0 }

// Value masks, in place, every string that pointer leads to.
func (s *Set) Value(pointer any) {
	if !s.Empty() {
		s.walk(reflect.ValueOf(pointer))
	}
}

func (s *Set) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		s.walk(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			s.walk(v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.String:
		// Named string types are vocabulary, unless a harness put a secret in one.
		if masked := s.Text(v.String()); masked != v.String() && v.CanSet() {
			v.SetString(masked)
		}
	default:
	}
}

// Stream masks text that arrives in pieces, which may cut a secret in two.
type Stream struct {
	Set *Set
	// Found says whether anything has been masked.
	Found bool
	held  string
}

// Next returns what is safe to show, and holds back an ending that could be the start of a secret.
func (s *Stream) Next(piece string) string {
	plain := s.held + piece
	text := s.Set.Text(plain)
	s.Found = s.Found || text != plain
	cut := len(text)
	for _, form := range s.Set.snapshot() {
		for start := max(0, len(text)-len(form)+1); start < cut; start++ {
			if strings.HasPrefix(form, text[start:]) {
				cut = start
			}
		}
	}
	s.held = text[cut:]
	return text[:cut]
}

// Flush returns what was held back.
func (s *Stream) Flush() string {
	held := s.held
	s.held = ""
	return held
}
