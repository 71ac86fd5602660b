package podman

import (
	_ "embed"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/conformance"
)

//go:embed testdata/create.json
var goldenRequest string

func TestCreateRequest(t *testing.T) {
	r := &Runtime{
		info: container.Info{Rootless: true, CgroupVersion: 2},
		host: hostInfo{CPUs: 4, CgroupControllers: []string{"cpu", "memory", "pids"}},
	}
	spec := conformance.GoldenSpec()
	conformance.Golden(t, r.createRequest(spec, []string{"LANG=C", "BARE"}, specMounts(spec), nil), goldenRequest)
}
