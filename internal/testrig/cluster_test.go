package testrig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

func TestTheNodeHasTheImages(t *testing.T) {
	n := testrig.NewNamespace(t)
	const built = "localhost/paddock-test/built:1"
	testrig.BuildImage(t, built, "FROM "+testrig.BusyboxImage(t)+"\nCOPY greet /\n", map[string]string{"greet": "#!/bin/sh\necho hello\n"})
	n.Apply(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: images}
spec:
  restartPolicy: Never
  containers:
    - {name: built, image: %q, command: [/greet]}
    - {name: init, image: %q, command: [/paddock-init, no-such-role]}
`, built, testrig.InitImage(t)))
	n.Kubectl("wait", "pod/images", "--for=jsonpath={.status.phase}=Failed", "--timeout=2m")
	if built, init := n.Kubectl("logs", "images", "built"), n.Kubectl("logs", "images", "init"); built != "hello" || !strings.Contains(init, "paddock") {
		t.Errorf("the containers printed %q and %q", built, init)
	}
}
