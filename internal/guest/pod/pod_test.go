package pod

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func archive(t *testing.T, headers ...tar.Header) []byte {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, header := range headers {
		must(t, w.WriteHeader(&header))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		must(t, err)
	}
	must(t, w.Close())
	return buffer.Bytes()
}

func unpackInto(t *testing.T, dir string, data []byte) error {
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	return unpack(root, bytes.NewReader(data))
}

func TestUnpackKeepsModesAndLinks(t *testing.T) {
	dir := t.TempDir()
	must(t, unpackInto(t, dir, archive(t,
		tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777},
		tar.Header{Typeflag: tar.TypeReg, Name: "tmp/program", Mode: 0o4775, Size: 3},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "tmp/link", Linkname: "/absent"},
	)))
	for name, want := range map[string]fs.FileMode{"tmp": fs.ModeDir | fs.ModeSticky | 0o777, "tmp/program": 0o775} {
		info, err := os.Lstat(filepath.Join(dir, name))
		if must(t, err); info.Mode() != want {
			t.Errorf("%s: got %v, want %v", name, info.Mode(), want)
		}
	}
	if target, err := os.Readlink(filepath.Join(dir, "tmp/link")); target != "/absent" {
		t.Errorf("the link: %q, %v", target, err)
	}
}

// A plugin that dies ends the stream anywhere, and a sandbox must not start on half its files.
func TestUnpackRefusesEveryTruncation(t *testing.T) {
	whole := archive(t, tar.Header{Name: "a", Size: 1}, tar.Header{Name: "b", Size: 512})
	for size := 0; size < len(whole); size += 256 {
		if unpackInto(t, t.TempDir(), whole[:size]) == nil {
			t.Errorf("%d of %d bytes passed for all", size, len(whole))
		}
	}
}

func TestUnpackStaysInTheStage(t *testing.T) {
	outside := t.TempDir()
	for _, headers := range [][]tar.Header{
		{{Name: "../file"}},
		{{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside}, {Name: "link/file"}},
		{{Typeflag: tar.TypeFifo, Name: "fifo"}},
	} {
		if unpackInto(t, t.TempDir(), archive(t, headers...)) == nil {
			t.Errorf("unpacked %+v", headers)
		}
	}
}

func TestAnUnknownRoleNamesTheFix(t *testing.T) {
	if err := runRole([]string{"later", "1s"}); err == nil || !strings.Contains(err.Error(), "this version") {
		t.Errorf("got %v", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
