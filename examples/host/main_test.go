package main

import (
	_ "embed"
	"strings"
	"testing"
)

//go:embed main.go
var source string

func TestAHostTakesUnderFiftyLines(t *testing.T) {
	if lines := strings.Count(source, "\n"); lines >= 50 {
		t.Errorf("main.go has %d lines", lines)
	}
}
