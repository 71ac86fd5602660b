//go:build linux

package bench

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func BenchmarkStart(b *testing.B) {
	w, image := world.New(b), testrig.BusyboxImage(b)
	files := map[string]string{}
	for i := range 100 {
		files[fmt.Sprintf("dir%d/file%d.txt", i%10, i)] = fmt.Sprintln(i)
	}
	w.Dir = testrig.NewRepo(b, files)
	args := []string{"run", "--json", "--allow", "example.test", w.Shell(""), "say hello; finish done"}
	cli, srt, sidecarImage := strings.Split(given(b, "PADDOCK_TEST_CLI"), "\n"), given(b, "PADDOCK_TEST_SRT"), tinyproxyImage(b)
	engine := func(args ...string) { output(b, exec.Command(cli[0], append(cli[1:], args...)...)) }
	noBridge := error(nil)
	if w.Engine.Rootless { // which reaches a bridge through a tap device
		noBridge = unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK)
	}

	m := medians(15,
		timed(func() { w.Must(args...) }),
		timed(func() { engine("run", "--rm", "--network", "none", image, "true") }),
		timed(func() {
			if noBridge != nil {
				return
			}
			name := "bench-" + strings.ToLower(rand.Text())
			engine("network", "create", "--internal", name)
			engine("run", "--detach", "--name", name, "--network", map[string]string{"docker": "bridge", "podman": "podman"}[w.Engine.Runtime], sidecarImage)
			engine("network", "connect", name, name)
			engine("run", "--rm", "--network", name, image, "true")
			engine("rm", "--force", name)
			engine("network", "rm", name)
		}),
		func() time.Duration { return toFirstLine(b, w.Command(args...)) },
		timed(func() {
			cmd := exec.Command(srt, "true")
			cmd.Dir = w.Dir
			output(b, cmd)
		}),
	)
	timeRow("A whole run", m[0], "`run --rm --network none`", m[1], map[string]float64{"docker": 1, "podman": 1.5}[w.Engine.Runtime])
	if noBridge == nil {
		timeRow("A whole run", m[0], "tinyproxy sidecar", m[2], 0.25)
	} else {
		fmt.Printf("| A whole run | | tinyproxy sidecar | /dev/net/tun: %v | not measured |\n", noBridge)
	}
	timeRow("To the harness's first line", m[3], "`srt true`", m[4], 0.6)
}

func toFirstLine(b *testing.B, cmd *exec.Cmd) (took time.Duration) {
	stdout, err := cmd.StdoutPipe()
	must(b, err)
	start := time.Now()
	must(b, cmd.Start())
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), `"text":"hello"`) {
			took = time.Since(start)
		}
	}
	must(b, cmd.Wait())
	if took == 0 {
		b.Fatal("the harness said nothing")
	}
	return took
}

// tinyproxyImage holds the machine's own tinyproxy and its libraries.
func tinyproxyImage(b *testing.B) string {
	const ref = "localhost/paddock-test/tinyproxy:1"
	program, err := exec.LookPath("tinyproxy")
	must(b, err)
	files := map[string]string{"conf": "Port 8888\n"}
	dockerfile := "FROM " + testrig.BusyboxImage(b) + "\nCOPY conf /conf\n"
	for i, path := range regexp.MustCompile(`/\S+`).FindAllString(program+" "+output(b, exec.Command("ldd", program)), -1) {
		content, err := os.ReadFile(path)
		must(b, err)
		files[fmt.Sprint(i)] = string(content)
		dockerfile += fmt.Sprintf("COPY %d %s\n", i, path)
	}
	// Podman's rm would wait ten seconds for any other signal.
	testrig.BuildImage(b, ref, dockerfile+fmt.Sprintf("STOPSIGNAL SIGKILL\nCMD [%q, \"-d\", \"-c\", \"/conf\"]\n", program), files)
	return ref
}
