package testrig

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// Publish pushes an image of the engine's to the cluster's registry, and returns its name there.
func Publish(t testing.TB, image string) string {
	t.Helper()
	e, repository := Cluster(t), ClusterRegistry(t)+"/image"
	e.API(t, http.MethodPost, "/images/"+image+"/tag?"+url.Values{"repo": {repository}, "tag": {"latest"}}.Encode(), nil)
	defer e.API(t, http.MethodDelete, "/images/"+repository+":latest", nil)
	// With no X-Registry-Auth header, Docker reads the login from the body.
	reply, err := e.call(t.Context(), http.MethodPost, "/images/"+repository+"/push?tag=latest", strings.NewReader("{}"))
	if err != nil || strings.Contains(string(reply), `"error"`) {
		t.Fatalf("pushing %s: %v\n%s", image, err, reply)
	}
	return repository + ":latest"
}
