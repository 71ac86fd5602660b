package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func parsed(t *testing.T, inRepo bool, text string) *File {
	t.Helper()
	f := &File{Path: "user", InRepo: inRepo, Exists: true}
	if inRepo {
		f.Path = "repo"
	}
	check(t, f.parse([]byte(text)))
	return f
}

func TestMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for _, c := range [][2]string{
		{"\nalow: [a.example]", `f:2: alow: unknown key: did you mean "allow"?`},
		{"limits:\n  max-cost: 1", `f:2: limits.max-cost: unknown key: did you mean "max_cost"?`},
		{"max-cost: 1", `write "max_cost" below "limits:"`},
		{"model: big", "for each adapter"},
		{"adapters: {a: {mdel: big}}", `did you mean "model"?`},
		{"adapters: {a: {base_url: x}}", `below "config:"`},
		{"adapters: {a: {model: x, config: {model: y}}}", "line 1 sets this too"},
		{"adapters: {My_Agent: {model: x}}", "not an adapter's id"},
		{"novelty: 1\nversion: 2", "upgrade paddock"},
		{"runtime: host", "no file can choose host"},
		{"runtime: podmna", `did you mean "podman"?`},
		{"pass_env: [HOME]", "cannot take your variables"},
		{"env: {A: }", "no value"},
		{"env: [A=1]", "expected a mapping"},
		{"env: {A=1: x}", "not a variable's name"},
		{"setup:\n  make a\n  make b", "expected a list"},
		{"setup:\n- echo a: b", "put it in quotes"},
		{`setup: ["a\0"]`, "NUL"},
		{"allow: [https://a.example]", "f:1: allow: allow rule"},
		{"forward: [5432]", "5432:localhost:5432"},
		{"forward: ['1:a:70000']", "65535"},
		{"forward: ['1:a:1', '1:b:2']", "sets this too"},
		{"base_image: Debian", "lower case"},
		{"limits: {memory: 512}", "that is 512 bytes"},
		{"limits: {timeout: 30}", "such as 90s"},
		{"limits: {max_cost: 0}", "above zero"},
		{"limits: {max_cost: }", "no value"},
		{"limits: {cpus: 1}\nlimits: {pids: 99}", "duplicate key"},
		{"runtime: docker\n---\nlimits: {cpus: 1}", "second YAML document"},
		{"- runtime", "expected a mapping"},
		{bomb, "aliases expanded"},
		{"setup: [&a " + strings.Repeat("x", 1000) + strings.Repeat(", *a", 100) + "]", "aliases expanded"},
		{"setup: [" + strings.Repeat("x, ", maxSettings+1) + "]", "more than 500"},
	} {
		holds(t, fmt.Sprint((&File{Path: "f", InRepo: true}).parse([]byte(c[0]))), c[1])
	}
}

func TestOnlyASmallRegularFileIsRead(t *testing.T) {
	target := filepath.Join(t.TempDir(), "real.yaml")
	check(t, os.WriteFile(target, []byte("runtime: docker"), 0o600))
	for want, put := range map[string]func(string) error{
		"link in a repository": func(path string) error { return os.Symlink(target, path) },
		"not a regular file":   func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"larger than 64 KiB":   func(path string) error { return os.WriteFile(path, []byte(strings.Repeat("#", maxFileBytes+1)), 0o600) },
	} {
		top := t.TempDir()
		check(t, put(filepath.Join(top, "paddock.yaml")))
		_, err := LoadRepo(top)
		holds(t, fmt.Sprint(err), want)
	}

	// The user's may be a link into their dotfiles, but a broken one is not the same as no limits.
	config := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", config)
	check(t, os.Mkdir(filepath.Join(config, "paddock"), 0o700))
	check(t, os.Symlink(target, filepath.Join(config, "paddock", "settings.yaml")))
	user, err := LoadUser()
	check(t, err)
	holds(t, user.Settings[0].Value, "docker")
	check(t, os.Remove(target))
	_, err = LoadUser()
	holds(t, fmt.Sprint(err), "cannot be read")
}

const everything = `
runtime: podman
base_image: debian
setup: [one, two]
env: {A: 1.10, B: no}
allow: [a.example, b.example]
forward: ["5432:localhost:5432"]
limits: {memory: 2g, cpus: 2, timeout: 1h}
adapters:
  quill: {model: big}
`

func TestTheFingerprintIsOfTheMeaning(t *testing.T) {
	fingerprint := func(text string) string { return parsed(t, true, text).Review(&File{}).Fingerprint }
	for _, c := range []struct {
		from, to string
		same     bool
	}{
		{"\n", " # why\r\n", true},
		{"\nruntime", "\uFEFFversion: 1\nruntime", true},
		{"a.example, b.example", "B.example, a.example., a.example", true},
		{"memory: 2g, cpus: 2, timeout: 1h", `timeout: 60m, cpus: "2.0", memory: 2048MiB`, true},
		{"{model: big}", "{config: {model: big}}", true},
		{"debian", "docker.io/library/debian:latest", true},
		{"podman", "docker", false},
		{"debian", "alpine", false},
		{"one, two", "two, one", false},
		{"one, two", `"one\ntwo"`, false},
		{"1.10", "1.1", false},
		{"A:", "C:", false},
		{"b.example", "b.example:22", false},
		{"localhost:5432", "localhost:22", false},
		{"2g", "2147483649", false},
		{"cpus: 2, ", "", false},
		{"quill", "other", false},
		{"{model: big}", "{config: {base_url: big}}", false},
	} {
		if same := fingerprint(strings.ReplaceAll(everything, c.from, c.to)) == fingerprint(everything); same != c.same {
			t.Errorf("%+v: got %t", c, same)
		}
	}
}

func TestTheReviewSaysWhatReachesTheHost(t *testing.T) {
	text := parsed(t, true, `
setup: ["a\e[2J\nSets limits\u202e"]
base_image: debian
allow: [a.example, "127.0.0.1:22", "[fd00::1]"]
forward: ["80:localhost:5432"]
limits: {max_cost: 50, cpus: 1}
adapters: {quill: {config: {gateway: "https://g.example", base_url: h.example}}}
`).Review(parsed(t, false, "limits: {max_cost: 5, cpus: 2}")).Text
	holds(t, text, `  $ a\x1b[2J`+"\n"+`  | Sets limits\u202e`, "max_cost: 50, which RAISES your own 5", "cpus: 1\n")
	_, outside, _ := strings.Cut(text, "\nReaches outside")
	holds(t, outside, "allows a.example", "ADDRESS 127.0.0.1:22", "ADDRESS fd00::1", "port 80 in the sandbox to localhost:5432, as YOUR MACHINE",
		`SENDS YOUR KEY and prompts to "https://g.example"`, `SENDS YOUR KEY and prompts to "h.example"`, "debian:latest with your registry login")
}

func quill() Target {
	adapter := &adapters.Adapter{ID: "quill"}
	adapter.Spec.Sandbox.Resources.Pids = 100
	adapter.Spec.Config = map[string]adapters.Knob{"model": {}, "mode": {Values: []string{"all", "none"}, ContainerOnly: []string{"all"}}}
	yes := func(string) bool { return true }
	return Target{Adapter: adapter, HasFlag: yes, TakesBase: yes, IsAdapter: func(id string) bool { return id == "quilt" }}
}

func TestApply(t *testing.T) {
	t.Setenv("PASSED", "mine")
	type req = request.Request
	type pairs = map[string]string
	const base = "docker.io/library/debian:latest"
	forward := func(port int, host string) request.Forward {
		return request.Forward{Port: port, Host: host, HostPort: 1}
	}
	for name, c := range map[string]struct {
		user, repo  string
		flags, want req
		target      func(*Target)
		notes       []string
	}{
		"flags, then the repository, then the user": {
			user: `{runtime: docker, setup: [u], env: {A: u, B: u, C: u}, pass_env: [PASSED, NOT_SET_HERE], allow: [u.example], forward: ["1:u:1", "2:u:1", "3:u:1"],
				limits: {cpus: 4, memory: 4g, pids: 50, disk: 1g, max_turns: 9, max_cost: 1.5, max_tokens: 7, timeout: 1m, idle_timeout: 2s},
				adapters: {quill: {model: u, config: {mode: none}}, quilt: {model: other}}}`,
			repo: `{runtime: podman, base_image: debian, setup: [r], env: {B: r, C: r}, allow: [r.example], forward: ["2:r:1", "3:r:1"],
				limits: {cpus: 2, memory: 2g}, adapters: {quill: {model: r}}}`,
			flags: req{Setup: []string{"f"}, Env: pairs{"C": ""}, Allow: []string{"f.example"}, Forwards: []request.Forward{forward(3, "f")}, CPUs: 8, Config: pairs{"mode": "all"}},
			want: req{
				Runtime: "podman", BaseImage: base, Setup: []string{"u", "r", "f"}, Env: pairs{"A": "u", "B": "r", "C": "", "PASSED": "mine"},
				Allow: []string{"f.example", "u.example", "r.example"}, Forwards: []request.Forward{forward(3, "f"), forward(1, "u"), forward(2, "r")},
				CPUs: 8, MemoryBytes: 2 << 30, Pids: 50, DiskBytes: 1 << 30, MaxTurns: 9, MaxCostUSD: 1.5, MaxTokens: 7,
				Timeout: request.Duration(time.Minute), IdleTimeout: request.Duration(2 * time.Second), Config: pairs{"model": "r", "mode": "all"},
			},
		},
		"--credential-env takes the caller's variable": {
			repo: "env: {PASSED: r}", flags: req{CredentialEnv: "PASSED"}, want: req{CredentialEnv: "PASSED"},
			notes: []string{"--credential-env names your own: env.PASSED"},
		},
		"--credential-env with a variable that only a file has": {
			user: "env: {NOT_SET_HERE: u}", flags: req{CredentialEnv: "NOT_SET_HERE"}, want: req{CredentialEnv: "NOT_SET_HERE", Env: pairs{"NOT_SET_HERE": "u"}},
		},
		"a looser limit is said": {
			user: "limits: {max_cost: 1, pids: 200}", repo: "limits: {max_cost: 9}", want: req{MaxCostUSD: 9, Pids: 200},
			notes: []string{"user:1 raises pids to 200, from the adapter's 100", "repo:1 raises max_cost to 9, from your 1"},
		},
		"on the host": {
			user:  "{env: {A: u}, limits: {max_cost: 1}, adapters: {quill: {config: {mode: none}}}}",
			repo:  strings.Replace(everything, "model: big", "config: {mode: all}", 1),
			flags: req{Runtime: "host"},
			want:  req{Runtime: "host", Env: pairs{"A": "u"}, MaxCostUSD: 1, Timeout: request.Duration(time.Hour), Config: pairs{"mode": "none"}},
			notes: []string{"no container: base_image, setup, env.A, env.B, allow, forward, limits.memory, limits.cpus, adapters.quill.mode"},
		},
		"with --image": {
			user: "setup: [u]", repo: "{base_image: debian, setup: [r]}", flags: req{Image: "i"}, want: req{Image: "i", Setup: []string{"u"}},
			notes: []string{"not on the base image"},
		},
		"with --base-image": {repo: "{base_image: debian, setup: [r]}", flags: req{BaseImage: "b"}, want: req{BaseImage: "b", Setup: []string{"r"}}},
		"with no recipe": {
			repo: "base_image: debian", target: func(t *Target) { t.TakesBase = func(string) bool { return false } }, notes: []string{"cannot be built on another"},
		},
		"with no shell": {repo: "setup: [r]", target: func(t *Target) { t.NoShell = true }, notes: []string{"no shell: setup"}},
		"a resume": {
			repo: "{base_image: debian, setup: [r], limits: {cpus: 1}, adapters: {quill: {model: r}}}", target: func(t *Target) { t.ParentBase = "b" },
			flags: req{Resume: "last"}, want: req{Resume: "last", Setup: []string{"r"}, CPUs: 1},
		},
		"a command with few flags": {
			repo: everything, target: func(t *Target) { t.HasFlag = func(name string) bool { return name == "base-image" } }, want: req{BaseImage: base},
		},
		"a misspelt adapter": {user: "adapters: {quil: {model: u}}", notes: []string{`did you mean "quill"?`}},
	} {
		t.Run(name, func(t *testing.T) {
			target := quill()
			if c.target != nil {
				c.target(&target)
			}
			outcome, err := Apply(&c.flags, parsed(t, false, c.user), parsed(t, true, c.repo), target)
			check(t, err)
			if !reflect.DeepEqual(c.flags, c.want) {
				t.Errorf("got  %+v\nwant %+v", c.flags, c.want)
			}
			if len(outcome.Notes) != len(c.notes) {
				t.Errorf("got the notes %q", outcome.Notes)
			}
			holds(t, strings.Join(outcome.Notes, "\n"), c.notes...)
		})
	}
}

func TestAWrongKnobNamesItsLine(t *testing.T) {
	for knob, want := range map[string]string{"mod: all": `did you mean "mode"?`, "mode: non": `did you mean "none"?`} {
		_, err := Apply(&request.Request{}, parsed(t, false, "adapters:\n  quill:\n    config:\n      "+knob), &File{}, quill())
		holds(t, fmt.Sprint(err), "user:4: adapters.quill.mod", want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Fuzz(func(t *testing.T, text string) {
		file := &File{InRepo: true}
		if file.parse([]byte(text)) != nil {
			return
		}
		var req request.Request
		_, _ = Apply(&req, &File{}, file, quill())
		if review := strings.ReplaceAll(file.Review(&File{}).Text, "\n", ""); req.Runtime == "host" || termtext.Visible(review) != review {
			t.Errorf("runtime %q, review %q", req.Runtime, review)
		}
	})
}
