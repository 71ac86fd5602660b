package harnesses_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// converse starts Claude Code in the mode in which it asks before it changes anything.
func (s *session) converse(policy string, flags ...string) *world.Run {
	return s.Converse(slices.Concat(s.args, flags, []string{"--config", "permission_mode=manual", "--on-unanswerable", policy, "Do the \"work\".\nAll of it."})...)
}

func newAskingSession(t *testing.T, script ...mockmodel.Turn) *session {
	t.Parallel()
	return claudeCode.newSession(t, script...)
}

func nextApproval(t *testing.T, run *world.Run, capability, shown string) string {
	t.Helper()
	asked := run.Await(`"type":"approval_requested"`).Body.(*event.ApprovalRequested)
	if asked.Capability != capability || !strings.Contains(asked.Rationale, shown) {
		t.Fatalf("asked for %+v, want %s with %s", asked, capability, shown)
	}
	return asked.ID
}

func wantFiles(t *testing.T, run *world.Run, names ...string) {
	t.Helper()
	var changed []string
	for _, artifact := range world.Bodies[*event.Artifact](run) {
		changed = append(changed, artifact.Path)
	}
	if slices.Sort(changed); !slices.Equal(changed, names) {
		t.Errorf("changed %q, want %q\n%s", changed, names, run)
	}
}

func calls(name string, input map[string]any) mockmodel.Turn {
	return mockmodel.Turn{ToolCalls: []mockmodel.ToolCall{{Name: name, Input: input}}}
}

func TestClaudeCodeApprovals(t *testing.T) {
	needImages(t).Must("adapters", "build", "--offline-build", claudeCode.id)
	touch, done := claudeCode.runs("touch one.txt"), mockmodel.Turn{Text: "Done."}
	write := calls("Write", map[string]any{"file_path": "/workspace/two, 2.txt", "content": "two\n"})

	t.Run("HoldStreamGrantsOneCall", func(t *testing.T) {
		s := newAskingSession(t, touch, touch, done)
		run := s.converse("relay")
		for range 2 {
			run.Send(plugin.Answer{ID: nextApproval(t, run, "Bash", "touch one.txt"), Granted: true})
		}
		wantFiles(t, run.Wait().Want(event.Success, ""), "one.txt")
		s.wantConversation(t, `Do the \"work\".\nAll of it.`)
	})

	t.Run("ParkResumeGrantsWhatWasShown", func(t *testing.T) {
		script := []mockmodel.Turn{touch, write, {Text: "I was denied."}, touch, write, done}
		s := newAskingSession(t, script...)
		run := s.converse("relay", "--driver", "park-resume")
		run.Send(plugin.Answer{ID: nextApproval(t, run, "Bash(touch one.txt)", "touch one.txt"), Granted: true})
		run.Send(plugin.Answer{ID: nextApproval(t, run, "Edit(//workspace/two, 2.txt)", "Write"), Granted: true})
		wantFiles(t, run.Wait().Want(event.Success, ""), "one.txt", "two, 2.txt")
		s.wantConversation(t, "All of it.", "I was denied.", "have now been approved")
		if result := run.Result; result.Output != "Done." || result.Usage.CachedTokens != int64(len(script))*mockmodel.CacheReadTokens {
			t.Errorf("want the second launch's answer and the usage of both: %+v", result)
		}
	})

	t.Run("ParkResumeGrantsNoMore", func(t *testing.T) {
		s := newAskingSession(t, touch, done, touch, claudeCode.runs("touch one.txt other.txt"), claudeCode.runs("touch 'a) Write Bash(b'"), done)
		run := s.converse("relay", "--driver", "park-resume")
		run.Send(plugin.Answer{ID: nextApproval(t, run, "Bash(touch one.txt)", "touch one.txt"), Granted: true})
		second := nextApproval(t, run, "Bash(touch one.txt other.txt)", "other.txt")
		nextApproval(t, run, "Bash(*)", "a) Write Bash(b")
		run.Send(plugin.Answer{ID: second})
		wantFiles(t, run.Wait().Want(event.NeedsApproval, event.ReasonApproval), "one.txt")
	})

	t.Run("RefusalStops", func(t *testing.T) {
		s := newAskingSession(t, touch, mockmodel.Turn{Hang: true})
		run := s.converse("relay")
		run.Send(plugin.Answer{ID: nextApproval(t, run, "Bash", "touch one.txt")})
		if wantFiles(t, run.Wait().Want(event.NeedsApproval, event.ReasonApproval)); !strings.Contains(run.Result.Detail, "refused") {
			t.Errorf("detail %q", run.Result.Detail)
		}
	})

	for _, driver := range []string{"hold-stream", "park-resume"} {
		t.Run("SilenceStops/"+driver, func(t *testing.T) {
			s := newAskingSession(t, touch, done, touch, done)
			run := s.converse("relay", "--driver", driver, "--max-approval-wait", "1s").Wait().Want(event.NeedsApproval, event.ReasonApproval)
			if responses := world.Bodies[*event.ApprovalResponse](run); len(responses) != 1 || responses[0].Granted || responses[0].Responder != "timeout" {
				t.Errorf("want one refusal, by timeout\n%s", run)
			}
			wantFiles(t, run)
		})
	}

	t.Run("DenyGoesOn", func(t *testing.T) {
		s := newAskingSession(t, touch, done)
		wantFiles(t, s.converse("deny").Wait().Want(event.Success, ""))
		s.wantConversation(t, "touch one.txt", "The operator did not allow this.")
	})

	t.Run("AQuestionIsAnswered", func(t *testing.T) {
		option := func(label string) map[string]any { return map[string]any{"label": label, "description": "A colour."} }
		s := newAskingSession(t, calls("AskUserQuestion", map[string]any{"questions": []any{map[string]any{
			"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": []any{option("Red"), option("Blue")},
		}}}), done)
		run := s.converse("relay", "--max-approval-wait", "20s")
		asked := run.Await(`"type":"input_requested"`).Body.(*event.InputRequested)
		run.Send(plugin.Answer{ID: asked.ID, Text: `A "dark" green`})
		run.Wait().Want(event.Success, "")
		s.wantConversation(t, "Which colour?", `A \"dark\" green`)
		if !strings.Contains(asked.Question, "Which colour?") || len(world.Bodies[*event.ApprovalRequested](run)) != 0 {
			t.Errorf("want the question, and no approval\n%s", run)
		}
	})
}
