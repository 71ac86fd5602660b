package worktree

import (
	"io"

	"github.com/paddock-run/paddock/engine/event"
)

// Source is what a workspace starts from. Resolve makes one.
type Source struct {
	Repo    string `json:"repo,omitempty"`    // the top level; empty for a Workdir outside any repository
	Commit  string `json:"commit,omitempty"`  // the base; empty for a Workdir that is not the top of a repository with commits
	Workdir string `json:"workdir,omitempty"` // set when files are edited in place

	CommonDir string `json:"common_dir,omitempty"` // holds the objects
	GitDir    string `json:"git_dir,omitempty"`    // differs from CommonDir in a linked worktree
	SHA256    bool   `json:"sha256,omitempty"`
	AtHead    bool   `json:"at_head,omitempty"` // Commit is what Repo has checked out
}

// Owner is the user that the harness runs as.
type Owner struct{ UID, GID int }

// Options says where and how Create makes a workspace.
type Options struct {
	Dir      string // must not exist; holds everything of this workspace
	CacheDir string // shared by runs and by processes
	Depth    int    // commits of history; 0 means 50
	Owner    *Owner // when root calls: the owner of the writable directories
	OnHost   bool   // the harness runs in Root, with no mounts
}

// Mount is a host path that the sandbox must see.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	Private        bool // the run's own, so it may be relabelled
}

// CollectOptions says where Collect puts the harness's work.
type CollectOptions struct {
	Patch       io.Writer // nil discards it
	CommitsFile string    // receives a git bundle, if the harness made commits
	Committed   io.Writer // if not nil, receives the content of every object in the bundle
	Exclude     []string  // files or directories, relative to the root, to pass over in silence
}

// The values of FileChange.Kind.
const (
	Added    = "added"
	Modified = "modified"
	Deleted  = "deleted"
	Renamed  = "renamed"
)

// FileChange is one path in the patch. A binary file counts no lines.
type FileChange struct {
	Path, Kind            string
	Insertions, Deletions int
}

// Summary describes what Collect found.
type Summary struct {
	Files    []FileChange
	LeftOut  []event.LeftOut
	Commits  int
	Warnings notes

	RenamedFrom map[string]string // the old path of each renamed file
	Unnamed     []event.LeftOut   // the directories that the harness's own rules left out and LeftOut has no room for
}
