package runstore

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
)

func TestResultThatTheJournalRefusedIsStoredByTheNextOwner(t *testing.T) {
	j := get(get(Open(t.TempDir())).Create(Record{}))
	_ = j.file.Close()
	if j.Append(event.FromPaddock, &event.Result{Status: event.Success, Output: "the answer"}) == nil {
		t.Fatal("a closed file took the result")
	}
	_ = j.Close()
	if err := get(j.Adopt()).Close(); err != nil {
		t.Fatal(err)
	}
	last := get(j.Result())
	if last == nil || last.Seq != 1 || last.Body.(*event.Result).Output != "the answer" {
		t.Errorf("the result is %+v", last)
	}
}
