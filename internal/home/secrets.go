package home

import (
	"bytes"
	"regexp"
)

const maxLoginBytes = 256 << 10

var (
	// A pattern, not a parser: login files are JSON, JSON with comments, TOML, YAML and dotenv.
	namedSecret = regexp.MustCompile(`(?i)(?:token|key|secret|password|access|refresh)s?["']?\s*[:=]\s*["']?([\w.~+/=-]{16,})`)
	// Some keep tokens in a table whose keys are accounts.
	tokenTable = regexp.MustCompile(`(?i)tokens"\s*:\s*\{[^{}]*`)
	tableValue = regexp.MustCompile(`:\s*"([\w.~+/=-]{16,})"`)
	bareSecret = regexp.MustCompile(`^[\w.~+/=-]{16,}$`)
)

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
