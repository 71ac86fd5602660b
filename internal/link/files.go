package link

import "context"

// The streams that the host opens to a sandbox that does not share its files. The changes are in the format of package mirror.
const (
	KindPush    Kind = "push"    // a Push and all the files, answered by a Verdict
	KindPull    Kind = "pull"    // a Pull, answered by the changes; then an empty Verdict if the host took them
	KindChanges Kind = "changes" // closed by init once a pull of every directory may find something new
	KindWatch   Kind = "watch"   // a Watch, answered by a Verdict; then another when it is passed, or after CloseWrite
	KindEnviron Kind = "environ" // answered by each of init's variables as a string, and an empty one
)

// Push fills a directory, whose changes can then be pulled.
type Push struct {
	Dir  string   `json:"dir"`
	Part string   `json:"part"`
	Skip [][]byte `json:"skip"` // a path need not be UTF-8
}

// Pull asks what has changed in a directory since the last one.
type Pull struct {
	Dir  string   `json:"dir"`
	Only []string `json:"only,omitempty"`
	// Last ends every process first.
	Last bool `json:"last,omitempty"`
	// Caseless says that the host's directory ignores case in names.
	Caseless bool `json:"caseless,omitempty"`
}

// WaitForChanges returns when the sandbox's files may have changed, or when ctx or the link ends.
// The caller then pulls every directory, and does not wait again until those pulls have succeeded.
func (l *Link) WaitForChanges(ctx context.Context) {
	s, err := l.Open(Header{Kind: KindChanges})
	if err != nil {
		return
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	_, _ = s.Read(make([]byte, 1))
}

// Watch holds directories to a limit on their growth.
type Watch struct {
	Dirs  []string `json:"dirs"`
	Limit int64    `json:"limit"`
}

// Verdict is empty if all is well.
type Verdict struct {
	Problem string `json:"problem,omitempty"`
}

// Judge makes a [Verdict] of an error that may be nil.
func Judge(err error) Verdict {
	if err == nil {
		return Verdict{}
	}
	const most = 2 << 10 // escaped, it must still fit a message
	return Verdict{err.Error()[:min(len(err.Error()), most)]}
}
