package harnesses_test

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

func TestTheAgentHasTheToolchainOfTheBaseImage(t *testing.T) {
	s := claudeCode.newSession(t,
		claudeCode.runs("owncc > plain.txt && env -i /bin/bash -lc owncc > login.txt"), mockmodel.Turn{Text: "Compiled."})
	const base = "localhost/paddock-test/toolchain:1"
	testrig.BuildImage(t, base, `FROM docker.io/library/debian:bookworm-slim
COPY owncc /opt/own/
ENV PATH=/opt/own:$PATH
USER 1234
`, map[string]string{"owncc": "#!/bin/sh\necho own compiler\n"})
	run := s.start("--base-image", base, "Compile it.").Wait().Want(event.Success, "")
	if diff := run.Diff(); strings.Count(diff, "+own compiler\n") != 2 {
		t.Errorf("the base's program did not run in both a plain and a login shell:\n%s\n%s", diff, run)
	}
}

func TestABaseWithoutGlibcFailsAtBuild(t *testing.T) {
	s := claudeCode.newSession(t)
	run := s.start("--base-image", testrig.BusyboxImage(t), "Try.").Wait().Want(event.Failure, event.ReasonImage)
	// The program's name shows that this is the step's output, and not its text.
	said := strings.TrimSpace(run.Result.Detail)
	if last := said[strings.LastIndex(said, "\n")+1:]; !strings.Contains(last, "cannot run claude, which needs glibc") {
		t.Errorf("the failure does not end by saying why: %s", said)
	}
	if requests := s.model.Requests(); len(requests) != 0 {
		t.Errorf("the model got %d requests", len(requests))
	}
}
