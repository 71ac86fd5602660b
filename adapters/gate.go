package adapters

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/paddock-run/paddock/internal/safefs"
)

// Gate remembers, for each adapter file, the review that was last approved.
type Gate struct {
	// Dir is an absolute path in the user's state, never in a repository.
	Dir string
}

const approvalFormat = 1

type approval struct {
	Format      int    `json:"format"`
	Path        string `json:"path"`
	Fingerprint string `json:"fingerprint"`
	Text        string `json:"text"`
}

// Check returns nil if a is bundled or r is what was approved for its file.
// Any other outcome wraps ErrNotApproved and gives the command to type.
func (g Gate) Check(a *Adapter, r Review) error {
	if a.Bundled {
		return nil
	}
	last, err := g.read(a)
	var why string
	switch {
	case err != nil:
		why = " (" + err.Error() + ")"
	case last == nil:
	case last.Fingerprint != r.Fingerprint:
		why = " (it has changed since you approved it)"
	default:
		return nil
	}
	return fmt.Errorf("adapter %s is %w%s: review it with: %s", a.ID, ErrNotApproved, why, visible(a.approveCommand()))
}

// Changes returns a line diff from the review last approved for a's file to r.
// It is empty if none was approved, or nothing has changed.
func (g Gate) Changes(a *Adapter, r Review) (string, error) {
	last, err := g.read(a)
	if errors.Is(err, errDamaged) {
		return "", nil // approving again is the repair, so do not stand in its way
	}
	if last == nil || last.Fingerprint == r.Fingerprint {
		return "", err
	}
	if last.Text == r.Text {
		return "Only a detail that the review does not show has changed, such as a final line break.\n", nil
	}
	_, changes, _ := strings.Cut(string(diff.Diff("approved", []byte(last.Text), "now", []byte(r.Text))), "\n")
	return changes, nil
}

// Approve records r as approved for a's file, in place of any earlier review.
// For a bundled adapter it does nothing.
func (g Gate) Approve(a *Adapter, r Review) error {
	if a.Bundled {
		return nil
	}
	if r.Fingerprint == "" {
		return fmt.Errorf("approve adapter %s: the review is empty", a.ID)
	}
	if _, err := g.read(a); err != nil && !errors.Is(err, errDamaged) {
		return fmt.Errorf("approve adapter %s: %w", a.ID, err)
	}
	data, err := json.MarshalIndent(approval{approvalFormat, realPath(a.Path), r.Fingerprint, r.Text}, "", "  ")
	if err == nil {
		err = os.MkdirAll(g.Dir, 0o700)
	}
	if err == nil {
		err = safefs.WriteAtomic(g.file(a), append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("approve adapter %s: %w", a.ID, err)
	}
	return nil
}

func (g Gate) file(a *Adapter) string {
	return filepath.Join(g.Dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(realPath(a.Path)))))
}

var errDamaged = errors.New("its stored approval is damaged")

// read returns nil if a's file was never approved.
func (g Gate) read(a *Adapter) (*approval, error) {
	// A relative directory could lie in a repository, which could then approve itself.
	if !filepath.IsAbs(g.Dir) {
		return nil, fmt.Errorf("the directory for approvals, %q, is not an absolute path", g.Dir)
	}
	data, err := os.ReadFile(g.file(a))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var last approval
	err = json.Unmarshal(data, &last)
	if last.Format > approvalFormat {
		return nil, fmt.Errorf("a newer paddock wrote its approval: upgrade, or remove %s", g.file(a))
	}
	if err != nil || last.Format != approvalFormat || last.Fingerprint == "" {
		return nil, errDamaged
	}
	return &last, nil
}

// approveCommand starts in the workspace if that changes what is approved.
func (a *Adapter) approveCommand() string {
	command := "paddock adapters approve " + shellQuote(a.Path)
	dockerfile := a.Spec.Sandbox.Build.Dockerfile
	usesWorkspace := dockerfile != "" && !strings.HasPrefix(dockerfile, recipePrefix) ||
		slices.ContainsFunc(a.Spec.Sandbox.Mounts, func(m Mount) bool { return !filepath.IsAbs(m.Source) })
	if usesWorkspace && a.Workspace != "" {
		return "cd " + shellQuote(a.Workspace) + " && " + command
	}
	return command
}

var shellWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellQuote(s string) string {
	if shellWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
