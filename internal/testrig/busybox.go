package testrig

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// BusyboxImage returns the fully qualified name of an image that is present in
// the engine under test. It has busybox's applets in /bin, /tmp, a PATH and an
// /etc/passwd. Other tests use it at the same time, so never remove it.
func BusyboxImage(t testing.TB) string {
	t.Helper()
	e := Engine(t)
	img, err := busyboxArchive()
	if err != nil {
		t.Fatalf("making the busybox image: %v; install a static busybox (busybox-static on Debian)", err)
	}
	e.load(t, img)
	if e.Runtime == "kubernetes" {
		loadOnNode(t, img)
	}
	return img.ref
}

func (e EngineInfo) load(t testing.TB, img image) {
	t.Helper()
	inspect := "/images/" + img.ref + "/json"
	if _, err := e.call(t.Context(), http.MethodGet, inspect, nil); err == nil {
		return
	}
	// A load can fail inside a 200 reply, or lose to another process's, so the image itself is the verdict.
	reply, loadErr := e.call(t.Context(), http.MethodPost, "/images/load", bytes.NewReader(img.archive))
	if _, err := e.call(t.Context(), http.MethodGet, inspect, nil); err != nil {
		t.Fatalf("loading %s: %v\n%s", img.ref, errors.Join(loadErr, err), reply)
	}
}

type image struct {
	ref     string
	archive []byte // in the format of docker save
}

var busyboxArchive = sync.OnceValues(func() (image, error) {
	layer, err := busyboxLayer()
	if err != nil {
		return image{}, err
	}
	return newImage("busybox", layer)
})

// The tag is a hash of the content, so test processes agree on it and none sees a stale image.
func newImage(name string, layer []byte) (image, error) {
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","created":"2020-01-01T00:00:00Z",
		"config":{"Env":["PATH=/usr/local/bin:/usr/bin:/bin"],"Cmd":["/bin/sh"]},
		"history":[{"created":"2020-01-01T00:00:00Z","created_by":"testrig"}],
		"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))
	id := fmt.Sprintf("%x", sha256.Sum256(config))
	ref := "localhost/paddock-test/" + name + ":" + id[:12]
	manifest := fmt.Appendf(nil, `[{"Config":"%s.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, id, ref)
	archive, err := tarball(
		file("layer.tar", 0o644, layer),
		file(id+".json", 0o644, config),
		file("manifest.json", 0o644, manifest),
	)
	return image{ref, archive}, err
}

func busyboxLayer() ([]byte, error) {
	path, err := exec.LookPath("busybox-static") // its name on openSUSE
	if err != nil {
		path, err = exec.LookPath("busybox")
	}
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	for _, segment := range parsed.Progs {
		if segment.Type == elf.PT_INTERP {
			return nil, fmt.Errorf("%s is dynamically linked", path)
		}
	}
	applets, err := exec.Command(path, "--list").Output()
	if err != nil {
		return nil, err
	}

	entries := []entry{
		directory("bin/", 0o755), directory("etc/", 0o755), directory("root/", 0o700), directory("tmp/", 0o1777),
		file("bin/busybox", 0o755, program),
		file("etc/passwd", 0o644, []byte("root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n")),
		file("etc/group", 0o644, []byte("root:x:0:\nnogroup:x:65534:\n")),
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			link := tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox", Mode: 0o777}
			entries = append(entries, entry{header: link})
		}
	}
	return tarball(entries...)
}

type entry struct {
	header tar.Header
	data   []byte
}

func file(name string, mode int64, data []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(data))}, data}
}

func directory(name string, mode int64) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func tarball(entries ...entry) ([]byte, error) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, e := range entries {
		if err := w.WriteHeader(&e.header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return buf.Bytes(), err
}
