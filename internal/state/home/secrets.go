package home

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const (
	maxLoginBytes = 256 << 10
	// maxNewSecrets keeps a harness from making every later search for secrets slow.
	maxNewSecrets = 16
)

var (
	// A pattern, not a parser: login files are JSON, JSON with comments, TOML, YAML and dotenv.
	namedSecret = regexp.MustCompile(`(?i)(?:token|key|secret|password|access|refresh)s?["']?\s*[:=]\s*["']?([\w.~+/=-]{16,})`)
	// Some keep tokens in a table whose keys are accounts.
	tokenTable   = regexp.MustCompile(`(?i)tokens"\s*:\s*\{[^{}]*`)
	tableValue   = regexp.MustCompile(`:\s*"([\w.~+/=-]{16,})"`)
	refreshToken = regexp.MustCompile(`(?i)refresh[_-]?(?:token)?["']?\s*[:=]\s*["']?([\w.~+/=-]{16,})`)
	bareSecret   = regexp.MustCompile(`^[\w.~+/=-]{16,}$`)
)

// Tokens returns what the named files and the logins hold now, in a home that a harness can write.
func Tokens(used *os.Root, names []string, logins []Login) (tokens []string) {
	for _, login := range logins {
		if !slices.Contains(names, login.Name) {
			names = append(slices.Clip(names), login.Name)
		}
	}
	for _, name := range names {
		data, _ := safefs.ReadFile(used, name, maxLoginBytes) // a directory, say, has none
		found := secretsIn(data)
		tokens = append(tokens, found[:min(len(found), maxNewSecrets)]...)
	}
	return tokens
}

// digestTokens changes when a refresh leaves the old file of no use. It is empty for a file with no token.
// A file that names a refresh token still works for as long as that token stays the same.
func digestTokens(data []byte) string {
	tokens := secretsIn(data)
	if len(tokens) == 0 {
		return ""
	}
	if matches := refreshToken.FindAllSubmatch(data, -1); matches != nil {
		tokens = nil
		for _, match := range matches {
			tokens = append(tokens, string(match[1]))
		}
	}
	slices.Sort(tokens)
	return digest([]byte(strings.Join(tokens, " ")))
}

// secretsIn finds what looks like a token in a login file.
func secretsIn(data []byte) []string {
	if len(data) > maxLoginBytes {
		return nil
	}
	if bare := bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))); bareSecret.Match(bare) {
		return []string{string(bare)}
	}
	matches := namedSecret.FindAllSubmatch(data, -1)
	for _, table := range tokenTable.FindAll(data, -1) {
		matches = append(matches, tableValue.FindAllSubmatch(table, -1)...)
	}
	secrets := make([]string, len(matches))
	for i, match := range matches {
		secrets[i] = string(match[1])
	}
	return secrets
}
