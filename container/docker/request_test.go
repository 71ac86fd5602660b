package docker

import (
	_ "embed"
	"testing"

	"github.com/docker/docker/api/types/system"

	"github.com/paddock-run/paddock/container/internal/conformance"
)

//go:embed testdata/create.json
var goldenRequest string

func TestCreateRequest(t *testing.T) {
	r := &Runtime{daemon: system.Info{
		NCPU: 4, CPUCfsPeriod: true, CPUCfsQuota: true, MemoryLimit: true, SwapLimit: true, PidsLimit: true,
		SecurityOptions: []string{"name=selinux"},
	}}
	request, err := r.createRequest(conformance.GoldenSpec(), map[string]struct{}{"/data/": {}, "/workspace": {}})
	if err != nil {
		t.Fatal(err)
	}
	conformance.Golden(t, request, goldenRequest)
}
