package netpolicy

import (
	"context"
	"net/http"
	"strings"
	"testing"
)

func TestAProvidersHostIsRefusedWithNoAdviceToAllowIt(t *testing.T) {
	r := newRig(t, Config{Brokered: []string{"Provider.Test"}})
	r.Ask = func(context.Context, string, int) bool {
		t.Error("the operator was asked")
		return false
	}
	if status, text := r.ask("CONNECT provider.test.:443"); status != http.StatusForbidden || strings.Contains(text, "--allow") || !strings.Contains(text, "key broker") {
		t.Errorf("%d %s", status, text)
	}
	wantRecorded(r, &r.verdicts, Verdict{Host: "provider.test", Port: 443, Reason: ReasonNotListed})
}
