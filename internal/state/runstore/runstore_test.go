package runstore

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
)

const ownerVariable = "RUNSTORE_TEST_OWNER"

// With ownerVariable set, this binary owns a run until it is killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(ownerVariable)
	if dir == "" {
		m.Run()
		return
	}
	j := get(get(Open(dir)).Create(Record{}))
	fmt.Println(j.Append(event.FromPaddock, &event.Warning{}))
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = j.Close()
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T) *Journal {
	j := get(get(Open(t.TempDir())).Create(Record{}))
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// fixture is a copy of what the first release wrote: one finished run, and one whose owner died in mid-line.
func fixture(t *testing.T) *Store {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	return get(Open(dir))
}

func reader(t *testing.T, run *Run, from uint64) *Reader {
	r := get(run.Read(from))
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// drain lists what there is to read, as "1:warning 2:result EOF".
func drain(t *testing.T, r *Reader) []string {
	t.Helper()
	var seen []string
	for {
		line, err := r.Next()
		if errors.Is(err, io.EOF) {
			return append(seen, "EOF")
		}
		if must(t, err); line == nil {
			return seen
		}
		var e event.Event
		must(t, json.Unmarshal(line, &e))
		seen = append(seen, fmt.Sprintf("%d:%s", e.Seq, e.Body.Type()))
	}
}

func expect(t *testing.T, r *Reader, want string) {
	t.Helper()
	if got := strings.Join(drain(t, r), " "); got != want {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func TestTheResultIsLastAndWaitsForClose(t *testing.T) {
	j := create(t)
	r := reader(t, j.Run, 0)
	expect(t, r, "")
	must(t, j.Append(event.FromHarness, &event.Raw{Line: `"type":"result"`}))
	must(t, j.Append(event.FromPaddock, &event.Result{}))
	if j.Append(event.FromPaddock, &event.Result{}) == nil {
		t.Error("a second result was taken")
	}
	expect(t, r, "1:raw")
	must(t, j.Close())
	expect(t, r, "2:result EOF")
	expect(t, reader(t, j.Run, 2), "2:result EOF")
	expect(t, reader(t, j.Run, 9), "EOF")
	if get(j.Result()).Seq != 2 || get(j.Adopt()) != nil {
		t.Error("the run has not finished")
	}
}

func TestFollowingALiveJournalMissesNothing(t *testing.T) {
	j := create(t)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for n := range 100 {
				_ = j.Append(event.FromHarness, &event.Raw{Line: strings.Repeat("x", n+n/99*70_000)})
			}
		})
	}
	var seen, want []string
	for r := reader(t, j.Run, 1); ; {
		if seen = append(seen, drain(t, r)...); len(seen) >= 400 {
			break
		}
		must(t, r.Wait(t.Context()))
	}
	writers.Wait()
	for n := range 400 {
		want = append(want, fmt.Sprintf("%d:raw", n+1))
	}
	if !slices.Equal(seen, want) {
		t.Fatalf("read %v", seen)
	}
}

func TestOnlyTheResultPassesTheCap(t *testing.T) {
	j := create(t)
	must(t, j.Append(event.FromPaddock, &event.Warning{}))
	j.limit = j.size + 10
	if err := j.Append(event.FromPaddock, &event.Warning{}); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
	must(t, errors.Join(j.Append(event.FromPaddock, &event.Result{}), j.Close()))
	expect(t, reader(t, j.Run, 0), "1:warning 2:result EOF")
}

func TestATornLineIsTakenBack(t *testing.T) {
	run := get(fixture(t).Find("0123f"))
	eager, slow := reader(t, run, 0), reader(t, run, 0)
	expect(t, eager, "1:session")
	get(slow.Next()) // the torn line is now in its buffer
	j := get(run.Adopt())
	must(t, errors.Join(j.Append(event.FromPaddock, &event.Result{}), j.Close()))
	expect(t, eager, "2:result EOF")
	expect(t, slow, "2:result EOF")
}

func TestOnlyADeadOwnersRunIsAdopted(t *testing.T) {
	store := get(Open(t.TempDir()))
	owner := exec.CommandContext(t.Context(), os.Args[0])
	owner.Env = []string{ownerVariable + "=" + store.dir}
	get(owner.StdinPipe())
	stdout := bufio.NewReader(get(owner.StdoutPipe()))
	must(t, owner.Start())
	get(stdout.ReadString('\n'))
	run := get(store.Unfinished())[0]
	if get(run.Adopt()) != nil || get(run.Result()) != nil {
		t.Fatal("a live owner's run was taken")
	}
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	j := get(run.Adopt())
	if j == nil || get(run.Adopt()) != nil {
		t.Fatal("want exactly one heir")
	}
	must(t, errors.Join(j.Append(event.FromPaddock, &event.Result{}), j.Close()))
	expect(t, reader(t, run, 0), "1:warning 2:result EOF")
}

func TestAResultWrittenBeforeDeathIsKept(t *testing.T) {
	j := create(t)
	must(t, errors.Join(j.Append(event.FromPaddock, &event.Result{}), j.file.Close(), j.lock.Close()))
	heir := get(j.Adopt())
	if !heir.HasResult() {
		t.Error("the result was missed")
	}
	must(t, heir.Close())
	expect(t, reader(t, j.Run, 0), "1:result EOF")
}

func TestARunThatDiedWithNoRecordIsSwept(t *testing.T) {
	store := fixture(t)
	must(t, os.Remove(store.Path("runs", "0123ffffffff", "run.json")))
	must(t, os.Truncate(store.Path("runs", "0123ffffffff", "events.jsonl"), 0))
	if runs := get(store.Unfinished()); len(runs)+len(get(store.names("active"))) != 0 || len(get(store.names("runs"))) != 1 {
		t.Error("something of it is left")
	}
}

func TestCancelReachesTheOwner(t *testing.T) {
	j := create(t)
	before := j.CancelRequested()
	must(t, get(j.store.Find(j.ID)).RequestCancel())
	if before || !j.CancelRequested() {
		t.Error("want false, then true")
	}
}

func TestFind(t *testing.T) {
	store := fixture(t)
	for name, want := range map[string]string{"0123456789ab": "0123456789ab", "01234": "0123456789ab", "0123ff": "0123ffffffff", "last": "0123ffffffff"} {
		if got := get(store.Find(name)).ID; got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	for name, want := range map[string]string{"0123": "2 ids", "": "paddock ls", "ff": "paddock ls", "../runs/0123456789ab": "paddock ls"} {
		if _, err := store.Find(name); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

// The fixture is never regenerated: a release that cannot open it needs a new format and a migration.
func TestFormat1KeepsOpening(t *testing.T) {
	store := fixture(t)
	run := get(store.List())[1]
	result := get(run.Result()).Body.(*event.Result)
	got := fmt.Sprintf("%v %s %s", []any{run.ID, run.Created, run.Adapter, run.Title, run.Labels, run.Workspace, run.Exclude}, result.Status, result.Output)
	if want := "[0123456789ab 2026-01-02 03:04:05 +0000 UTC echo hello map[team:core] 0123456789ab [report.json]] success hello"; got != want {
		t.Errorf("got %s", got)
	}
	expect(t, reader(t, run, 0), "1:message 2:result EOF")
	must(t, get(store.Create(Record{})).Close())
}

func TestTheDirectoryIsPrivateAndALaterFormatIsRefused(t *testing.T) {
	store := get(Open(t.TempDir()))
	if mode := get(os.Stat(store.dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("mode %v", mode)
	}
	must(t, os.WriteFile(store.Path("format"), []byte("2\n"), 0o600))
	if _, err := Open(store.dir); err == nil || !strings.Contains(err.Error(), "upgrade paddock") {
		t.Errorf("got %v", err)
	}
}
