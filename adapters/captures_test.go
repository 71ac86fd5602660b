package adapters_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

var updateCaptures = flag.Bool("update", false, "rewrite the golden files")

// capture is an entry of manifest.yaml, about the .jsonl file of its name.
type capture struct {
	Exit    int
	Report  string    // the file that the harness wrote at exit
	Resumes string    // the capture whose session this one continues
	Ended   time.Time // needed only for retry_after

	// What the run should come to. -update leaves these alone.
	Status    event.Status
	Reason    event.Reason
	Retryable bool
}

// captureSet is a directory of captures, named after a bundled adapter.
type captureSet struct {
	dir      string
	program  *interpret.Program
	manifest map[string]capture
}

func TestCaptures(t *testing.T) {
	const root = "../testdata/captures"
	dirs, err := os.ReadDir(root)
	if err != nil || len(dirs) == 0 {
		t.Fatalf("no captures: %v", err)
	}
	for _, dir := range dirs {
		t.Run(dir.Name(), func(t *testing.T) {
			set := openCaptures(t, filepath.Join(root, dir.Name()))
			for name := range set.manifest {
				t.Run(name, func(t *testing.T) { set.check(t, name) })
			}
		})
	}
}

func openCaptures(t *testing.T, dir string) *captureSet {
	t.Helper()
	adapter, err := adapters.Find(filepath.Base(dir), "")
	if err != nil {
		t.Fatal(err)
	}
	set := &captureSet{dir: dir, program: adapter.Program()}
	dec := yaml.NewDecoder(bytes.NewReader(set.read(t, "manifest.yaml")))
	dec.KnownFields(true)
	if err := dec.Decode(&set.manifest); err != nil {
		t.Fatal(err)
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".jsonl"); ok && set.manifest[name].Status == "" {
			t.Errorf("%s has no status in manifest.yaml", file.Name())
		}
	}
	return set
}

func (s *captureSet) check(t *testing.T, name string) {
	t.Helper()
	want := s.manifest[name]
	var got bytes.Buffer
	in := s.replay(t, name, &got)
	r := in.Result(interpret.Ending{ExitCode: want.Exit, Now: want.Ended})
	if r.Status != want.Status || r.Reason != want.Reason || r.Retryable != want.Retryable {
		t.Errorf("got %s (%s, retryable %t), want %s (%s, retryable %t)",
			r.Status, r.Reason, r.Retryable, want.Status, want.Reason, want.Retryable)
	}
	printCaptured(t, &got, in.Turns(), event.FromPaddock, r)
	if *updateCaptures {
		if err := os.WriteFile(filepath.Join(s.dir, name+".golden"), got.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if golden := s.read(t, name+".golden"); !bytes.Equal(got.Bytes(), golden) {
		t.Errorf("the events changed; if that is meant, run with -update\ngot:\n%swant:\n%s", &got, golden)
	}
}

func (s *captureSet) replay(t *testing.T, name string, out io.Writer) *interpret.Interpreter {
	t.Helper()
	c := s.manifest[name]
	var in *interpret.Interpreter
	opts := interpret.Options{Emit: func(source event.Source, body event.Body) { printCaptured(t, out, in.Turns(), source, body) }}
	if c.Resumes != "" {
		opts.Carried = s.replay(t, c.Resumes, io.Discard).Carry()
	}
	in = s.program.New(opts)
	_, err := in.Write(s.read(t, name+".jsonl"))
	if err == nil {
		err = in.Close()
	}
	if err == nil && c.Report != "" {
		err = in.Report(s.read(t, c.Report))
	}
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func (s *captureSet) read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func printCaptured(t *testing.T, out io.Writer, turn int, source event.Source, body event.Body) {
	t.Helper()
	fields, err := json.Marshal(body)
	if err == nil {
		_, err = fmt.Fprintf(out, "turn %d  %s  %s %s\n", turn, source, body.Type(), fields)
	}
	if err != nil {
		t.Fatal(err)
	}
}
