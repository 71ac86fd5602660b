//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// medians takes turns between the candidates, so that all meet the same noise. A first round warms them, and is not counted.
func medians(rounds int, candidates ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(candidates))
	for range rounds + 1 {
		for i, candidate := range candidates {
			samples[i] = append(samples[i], candidate())
		}
	}
	result := make([]time.Duration, len(candidates))
	for i, each := range samples {
		result[i] = slices.Sorted(slices.Values(each[1:]))[rounds/2]
	}
	return result
}

func timed(work func()) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		work()
		return time.Since(start)
	}
}

// row prints a line of the table. A miss fails nothing: these are measurements.
func row(what, ours, baseline, outcome string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	figure(what, ours, baseline, outcome+": "+verdict)
}

// figure prints a line that has no target.
func figure(what, ours, baseline, outcome string) {
	fmt.Printf("| %s | %s | %s | %s |\n", what, ours, baseline, outcome)
}

// localWorld skips a benchmark that is only for an engine on this machine.
func localWorld(b *testing.B) *world.World {
	if testrig.Engine(b).Runtime == "kubernetes" {
		b.Skip("not for a cluster")
	}
	return world.New(b)
}

func rateRow(what string, size int64, ours time.Duration, name string, baseline time.Duration, atLeast float64) {
	rate := func(d time.Duration) string { return fmt.Sprintf("%.0f MB/s", float64(size)/1e6/d.Seconds()) }
	ratio := baseline.Seconds() / ours.Seconds()
	row(what, rate(ours), name+": "+rate(baseline), fmt.Sprintf("%.2fx, target at least %gx", ratio, atLeast), ratio >= atLeast)
}

func round(d time.Duration) string {
	if d < 10*time.Millisecond {
		return d.Round(time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func output(b *testing.B, cmd *exec.Cmd) string {
	b.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		b.Fatalf("%s: %v\n%.4000s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// given is a value that scripts/bench supplies.
func given(b *testing.B, name string) string {
	value := os.Getenv(name)
	if value == "" {
		b.Skipf("%s is not set: run make bench", name)
	}
	return value
}
