//go:build linux

package bench

import (
	"fmt"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

// BenchmarkImageDirs times a run on an image with writable directories, beside one on an image with none.
func BenchmarkImageDirs(b *testing.B) {
	w := localWorld(b)
	const repository = "localhost/paddock-test/bench-dirs"
	w.Engine.RemoveImagesLater(b, repository)
	testrig.BuildImage(b, repository+":1", "FROM "+w.Image()+"\nRUN mkdir -p -m 777 /go /run/lock /var/mail /home/node && cp /bin/busybox /go\n", nil)
	adapter := w.Shell("")
	run := func(image string) func() { return func() { w.Must("run", "--image", image, adapter, "finish done") } }
	first := timed(run(repository + ":1"))()
	m := medians(15, timed(run(w.Image())), timed(run(repository+":1")))
	plain := "With none: " + round(m[0])
	figure("The first run on an image with four writable directories", round(first), plain, fmt.Sprintf("%.2fx", first.Seconds()/m[0].Seconds()))
	figure("A later run on that image", round(m[1]), plain, fmt.Sprintf("%.2fx", m[1].Seconds()/m[0].Seconds()))
}
