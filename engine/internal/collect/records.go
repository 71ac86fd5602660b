package collect

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/origin"
	"github.com/paddock-run/paddock/engine/internal/recorder"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/report/transcript"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Records makes the report and the transcript from the journal, and names them in the result. Trouble only warns.
func Records(events *recorder.Recorder, o origin.Origin, result *event.Result, end time.Time) {
	result.CredentialClass, result.Brokered = o.CredentialClass, o.Brokered
	events.Flush()
	var builder transcript.Builder
	if err := feed(&builder, events.Journal.Run); err != nil {
		events.Warn("there is no report and no transcript: %v", err)
		return
	}
	report, entries := builder.Finish(events.Journal.ID, result, end, o.Cleaner(events.Secrets))
	save := func(ref string, record any) {
		var data bytes.Buffer
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		err := encoder.Encode(record)
		if err == nil {
			err = safefs.WriteAtomic(events.Journal.Path(Files[ref]), data.Bytes(), 0o600)
		}
		if err != nil {
			events.Warn("the %s is not kept: %v", ref, err)
			return
		}
		result.Artifacts = append(result.Artifacts, event.Artifact{Kind: event.Structured, Ref: ref, MIME: "application/json"})
	}
	save(RefReport, report)
	save(RefTranscript, entries)
}

func feed(builder *transcript.Builder, stored *runstore.Run) error {
	reader, err := stored.Read(0)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		line, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if line == nil {
			return err
		}
		if gjson.GetBytes(line, "type").Str == (*event.Raw)(nil).Type() {
			continue // they can be most of a journal
		}
		var e event.Event
		if err := e.UnmarshalJSON(line); err != nil {
			return err
		}
		builder.Add(e)
	}
}

// CountRaw adds a run's raw stream to its session's total.
func CountRaw(events *recorder.Recorder) {
	info, err := os.Stat(events.Journal.Path(Files[RefRaw]))
	if err != nil || info.Size() == 0 {
		return
	}
	if session, err := events.Journal.Session(); err == nil {
		session.RawBytes += info.Size()
		_ = events.Journal.SaveSession(session) // at worst a resume keeps more than its share
	}
}
