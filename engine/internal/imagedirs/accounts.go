package imagedirs

import (
	"strings"

	"github.com/paddock-run/paddock/engine/internal/layout"
)

// EtcFiles are [layout.EtcFiles] with the image's own accounts.
func (m Image) EtcFiles(uid, gid int) map[string]string {
	files := layout.EtcFiles(uid, gid)
	files["/etc/passwd"], files["/etc/group"] = merge(files["/etc/passwd"], m.Passwd), merge(files["/etc/group"], m.Group)
	return files
}

// merge keeps the first line of ours first, since a lookup by id takes the first match. Of the other lines with one name, the image's wins.
func merge(ours, theirs string) string {
	first, rest, _ := strings.Cut(ours, "\n")
	var merged strings.Builder
	seen := map[string]bool{}
	for line := range strings.Lines(first + "\n" + theirs + "\n" + rest) {
		line = strings.TrimRight(line, "\r\n")
		if name, _, _ := strings.Cut(line, ":"); !seen[name] && strings.Count(line, ":") == strings.Count(first, ":") {
			seen[name] = true
			merged.WriteString(line + "\n")
		}
	}
	return merged.String()
}
