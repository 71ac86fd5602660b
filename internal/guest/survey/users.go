package survey

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxTableBytes is the largest /etc/passwd or /etc/group that is read.
const maxTableBytes = 64 << 10

// readTable gives nothing for a file that is missing, too large or not a regular one.
func (m *image) readTable(name string) string {
	name = m.resolve(name)
	file := filepath.Join(m.root, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxTableBytes {
		return ""
	}
	data, _ := os.ReadFile(file)
	return string(data)
}

// users are the ids of an image's accounts other than root, and of the groups that they are in.
type users struct{ uids, gids []string }

// findUsers also takes the image's USER, which may be a number that has no account.
func findUsers(passwd, group, declared string) users {
	// By a convention of OpenShift's, what root's group can write is for whoever runs the image.
	uid, gid, _ := strings.Cut(declared, ":")
	u := users{uids: []string{uid}, gids: []string{gid, "0"}}
	var names []string
	for line := range strings.Lines(passwd) {
		// _apt only downloads for root's apt, and has private directories in every Debian image.
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[2] != "0" && fields[0] != "_apt" {
			names, u.uids, u.gids = append(names, fields[0]), append(u.uids, fields[2]), append(u.gids, fields[3])
		}
	}
	for line := range strings.Lines(group) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) > 3 && slices.ContainsFunc(strings.Split(fields[3], ","), func(member string) bool { return slices.Contains(names, member) }) {
			u.gids = append(u.gids, fields[2])
		}
	}
	return u
}

func (u users) canWrite(mode fs.FileMode, uid, gid uint32) bool {
	has := func(ids []string, id uint32) bool { return slices.Contains(ids, strconv.FormatUint(uint64(id), 10)) }
	return mode&0o002 != 0 || mode&0o020 != 0 && has(u.gids, gid) || mode&0o200 != 0 && uid != 0 && has(u.uids, uid)
}
