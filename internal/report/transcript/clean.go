package transcript

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/text/redact"
)

// Slack is how much more than it will show a reader keeps, so that a credential across the cut is still known for one.
const Slack = 4 << 10

// A shape's first group, if it has one, is kept.
var tokenShapes = regexp.MustCompile(strings.Join([]string{
	`(\b|\\[nrt])(?:` + strings.Join([]string{
		`sk-[\w-]{20,}`, `[sr]k_(?:live|test)_\w{16,}`, `gh[pousr]_\w{30,}`, `github_pat_\w{30,}`, `glpat-[\w-]{20,}`,
		`xox[a-z]-[\w-]{10,}`, `(?:AKIA|ASIA)[A-Z0-9]{16}\b`, `AIza[\w-]{30,}`, `ya29\.[\w.-]{20,}`,
		`(?:npm|hf)_[A-Za-z0-9]{30,}`, `eyJ[\w-]{8,}\.eyJ[\w.-]*`,
	}, "|") + `)`,
	`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|$)`,
	`((?i:authorization)\\?["']?: *\\?["']?(?i:bearer|basic|token) +)[\w.~+/=-]{8,}`,
}, "|"))

var urlPassword = regexp.MustCompile(`(://[^\s/:@"]*:)[^\s/@"]+@`)

// Cleaner makes text fit to leave the host.
type Cleaner struct {
	secrets *redact.Set
	labels  map[string]string
	paths   []string // longest first
}

// NewCleaner takes the run's secrets, and for each host path the label that stands for it.
func NewCleaner(secrets *redact.Set, labels map[string]string) *Cleaner {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(labels)), func(path string) bool { return len(path) < 2 || path[0] != '/' })
	slices.SortStableFunc(paths, func(a, b string) int { return len(b) - len(a) })
	return &Cleaner{secrets: secrets, labels: labels, paths: paths}
}

// Text removes credentials and host paths.
func (c *Cleaner) Text(text string) string {
	text = tokenShapes.ReplaceAllString(c.secrets.Text(text), "${1}${2}"+redact.Mask)
	text = urlPassword.ReplaceAllString(text, "${1}"+redact.Mask+"@")
	for _, path := range c.paths {
		text = replacePath(text, path, "["+c.labels[path]+"]")
	}
	return text
}

// Cut is Text, and then at most limit bytes and a mark. Text of limit+Slack bytes or more may be the start of a longer one.
func (c *Cleaner) Cut(text string, limit int) string {
	partial := len(text) >= limit+Slack
	text = c.Text(text[:min(len(text), limit+Slack)])
	if partial {
		// Masks may have shortened it, and its end may be half a credential.
		limit = min(limit, max(0, len(text)-Slack/2))
	}
	if partial || len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + " [cut]"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// replacePath leaves /home/alice alone when path is /home/al, and /workspace/root when it is /root.
func replacePath(text, path, label string) string {
	var out strings.Builder
	isShort := strings.Count(path, "/") == 1
	for {
		before, after, found := strings.Cut(text, path)
		if out.WriteString(before); !found {
			return out.String()
		}
		escaped := len(before) > 1 && before[len(before)-2] == '\\'
		if after != "" && inName(after[0]) || isShort && before != "" && inName(before[len(before)-1]) && !escaped {
			out.WriteString(path)
		} else {
			out.WriteString(label)
		}
		text = after
	}
}

func inName(b byte) bool {
	return b == '_' || b == '-' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
