package testrig

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"testing"
)

// BuildImage builds a Dockerfile that needs no context, as a user would before calling paddock, and names
// the result ref. The base must be in the engine already.
func BuildImage(t testing.TB, ref, dockerfile string) {
	t.Helper()
	e := Engine(t)
	archive, err := tarball(file("Dockerfile", 0o644, []byte(dockerfile)))
	if err != nil {
		t.Fatal(err)
	}
	query := url.Values{"t": {ref}, "forcerm": {"1"}, "networkmode": {"host"}}
	reply, err := e.call(t.Context(), http.MethodPost, "/build?"+query.Encode(), bytes.NewReader(archive))
	if err != nil {
		t.Fatalf("building %s: %v", ref, err)
	}
	// A step fails inside a 200 reply.
	for messages := json.NewDecoder(bytes.NewReader(reply)); messages.More(); {
		var message struct{ Error string }
		if err := messages.Decode(&message); err != nil || message.Error != "" {
			t.Fatalf("building %s failed:\n%s", ref, reply)
		}
	}
}
