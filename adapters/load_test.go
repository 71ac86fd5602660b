package adapters

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

const small = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata:
  id: small
  name: Small
  description: The least that is valid.
provenance: {authored_by: human, version: 0.1.0}
spec:
  stream: {format: jsonl}
  event_map:
    - emit: [{event: result, with: {status: success}}]
  launch:
    command: [small, "{task.statement}"]
`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func fullSource(t testing.TB) string {
	t.Helper()
	source, err := os.ReadFile("testdata/full.yaml")
	check(t, err)
	return string(source)
}

func mustParse(t testing.TB, source string) *Adapter {
	t.Helper()
	a, err := parse("a.yaml", []byte(source), true, true)
	check(t, err)
	return a
}

func swap(t testing.TB, source, from, to string) string {
	t.Helper()
	if !strings.Contains(source, from) {
		t.Fatalf("the fixture has no %q", from)
	}
	return strings.Replace(source, from, to, 1)
}

func expect(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v\nlacks %q", err, part)
		}
	}
}

func TestLoadFillsTheSpec(t *testing.T) {
	a, err := Load("testdata/full.yaml", true)
	check(t, err)
	expect(t, "metadata", []string{a.ID, a.Name, a.Description, a.Version}, []string{"quill", "Quill", "An invented harness that uses every field.", "1.2.3"})
	expect(t, "absolute path", filepath.IsAbs(a.Path), true)
	expect(t, "bundled", a.Bundled, false)
	expect(t, "warnings", a.Warnings, []string(nil))
	expect(t, "resources", a.Spec.Sandbox.Resources, Resources{2, 2 << 30, 512})
	expect(t, "mount", a.Spec.Sandbox.Mounts[0], Mount{"./notes", "/notes", "ro"})
	expect(t, "tables", a.Spec.Tables, map[string]map[string]string{"code_map": {"0": "success", "_default": "failure"}})
	expect(t, "resume paths", a.Spec.Resume.Paths, []string{".quill/sessions"})

	s := mustParse(t, small).Spec
	expect(t, "defaults",
		[]string{s.Sandbox.Kind, s.Sandbox.Network, s.OnUnanswerable, s.TelemetryGrade, s.Artifacts.Profile, s.Grant.Separator, s.Launch.StopSignal},
		[]string{"worktree", "deny", "abort", "normalized", "files", " ", "SIGTERM"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	full := fullSource(t)
	want := mustParse(t, full)
	for name, source := range map[string]string{
		"CRLF":          strings.ReplaceAll(full, "\n", "\r\n"),
		"BOM":           "\ufeff" + full,
		"markers":       "---\n" + full + "---\n",
		"quoted limits": swap(t, full, "cpus: 2, memory: 2g, pids: 512", `cpus: "2", memory: 2147483648, pids: "512"`),
		"quoted key":    swap(t, full, "{ 0: success", `{ "0": success`),
		"alias":         swap(t, swap(t, full, "default: bypass", "default: &b bypass"), "[ask, bypass]", "[ask, *b]"),
		"merge":         swap(t, full, "{ cpus: 2, memory", "{ <<: [{cpus: 2, pids: 1}, {cpus: 7}], memory"),
		"stated mode":   swap(t, full, "target: /notes", "target: /notes, mode: ro"),
	} {
		t.Run(name, func(t *testing.T) {
			got := mustParse(t, source)
			expect(t, "spec", got.Spec, want.Spec)
			expect(t, "review", got.Review(BuildInputs{}), want.Review(BuildInputs{}))
		})
	}
}

func TestMistakes(t *testing.T) {
	edit := func(from, to string) string { return swap(t, small, from, to) }
	home := func(path string) string {
		return small + "  auth: {modes: {subscription: {credential_paths: ['" + path + "']}}}\n"
	}
	bomb := "x0: &x0 [a, a, a, a, a, a, a, a]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x%d: &x%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*x%d, ", i-1), 8))
	}
	const belowHome = "must stay below the home"
	for _, c := range []struct{ source, where, what string }{
		{"", ":1: ", "not an adapter"},
		{small + "\tenv: {}\n", ":14: ", "tab"},
		{small + "    env: [\n", ":", "not valid YAML"},
		{small + "    command: [b]\n", ":14: spec.launch.command: ", "duplicate key, first set on line 13"},
		{small + "  a_map: {0: a, '0': b}\n", ":14: spec.a_map.0: ", "duplicate key"},
		{small + "---\n" + small, ":14: ", "one adapter in each file"},
		{bomb, ":", "aliases expanded"},
		{"a: &a [*a]\n", ":1: ", "nest more than 64"},
		{"a: &a " + strings.Repeat("x", 1<<19) + "\nb: [*a,*a,*a,*a,*a,*a,*a,*a,*a]\n", ":1: ", "4 MiB"},
		{edit("[small,", "[!!binary gA==,"), ":13: spec.launch.command[0]: ", "tag !!binary"},
		{edit("swarmkit/v1", "v2"), ":1: apiVersion: ", "write swarmkit/v1"},
		{edit("id: small", "id: Small"), ":4: metadata.id: ", "lower-case"},
		{edit("The least that is valid.", "Short"), ":6: metadata.description: ", "10 or more"},
		{edit("0.1.0", "1.0"), ":7: provenance.version: ", "1.0.0"},
		{edit("  stream: {format: jsonl}\n", ""), ":8: spec.stream: ", "missing: add it. The harness's stdout"},
		{small + "  sandbx: {}\n", ":14: spec.sandbx: ", `did you mean "sandbox"?`},
		{small + "    zzz: 1\n", ":14: spec.launch.zzz: ", "use one of: command, optional_args"},
		{small + "    \"\\e[2J\": 1\n", `:14: spec.launch.\x1b[2J: `, "unknown key"},
		{edit(`[small, "{task.statement}"]`, "small --go"), ":13: spec.launch.command: ", "expected a list"},
		{edit(`[small, "{task.statement}"]`, "[]"), ":13: spec.launch.command: ", "at least one"},
		{edit("small, ", strings.Repeat("a,", 1000)), ":13: spec.launch.command: ", "at most 1000"},
		{edit(`"{task.statement}"`, "{task.statement}"), ":13: spec.launch.command[1]: ", "put it in quotes"},
		{edit("task.statement", "task.statment"), ":13: spec.launch.command[1]: ", `did you mean "task.statement"?`},
		{edit("task.statement", "credential.model_provider"), ":13: spec.launch.command[1]: ", "pass it in env"},
		{edit("task.statement", "report.path"), ":13: spec.launch.command[1]: ", "add spec.report"},
		{edit("task.statement", "config.b") + "  config: {a: {}}\n", ":13: spec.launch.command[1]: ", "add it to spec.config"},
		{edit("event: result", "event: reslt"), ":11: spec.event_map[0].emit[0].event: ", `did you mean "result"?`},
		{edit("status: success", "status: {from: $.a, map: no_map}"), ":11: spec.event_map[0].emit[0].with.status", "no_map"},
		{small + "    env: {A=B: c}\n", ":14: spec.launch.env.A=B: ", "letters, digits and _"},
		{small + "    env:\n", ":14: spec.launch.env: ", "give it a value"},
		{small + "    optional_args: [{when: budget.turns, args: [a]}]\n", ":14: spec.launch.optional_args[0].when: ", "unknown variable"},
		{small + "    optional_args: [{when: '{config.a}', args: [a]}]\n", ":14: spec.launch.optional_args[0].when: ", "without braces"},
		{small + "    optional_args: [{when: config.a, equals: c, args: [a]}]\n  config: {a: {values: [b]}}\n", ":14: spec.launch.optional_args[0].equals: ", "not among"},
		{small + "    version_command: ['{config.a}']\n", ":14: spec.launch.version_command[0]: ", "not substituted"},
		{small + "    files: {../x: y}\n", ":14: spec.launch.files.../x: ", belowHome},
		{small + "    files: {x: y, ~/x: z}\n", ":14: ", "written twice"},
		{small + `    files: {a.json: '["\{task.statement}n"]'}`, ":14: spec.launch.files.a.json: ", "not valid JSON"},
		{small + "  config: {a: {default: x, values: [y]}}\n", ":14: spec.config.a.default: ", "not among"},
		{small + "  config: {a: {default: x, container_only: [x]}}\n", ":14: spec.config.a.host_default: ", "set host_default"},
		{small + "  auth: {default: api_key, modes: {subscription: {}}}\n", ":14: spec.auth.default: ", "not in auth.modes"},
		{small + "  auth: {modes: {api_key: {allow: ['https://a.example']}}}\n", ":14: spec.auth.modes.api_key.allow[0]: ", "no scheme"},
		{small + "  auth: {modes: {api_key: {credential_paths: [~/.a], write_back: [{path: ~/.ab, same: [x]}]}}}\n", ":14: ", "copied in"},
		{home("~"), ":14: spec.auth.modes.subscription.credential_paths[0]: ", belowHome},
		{home("~/"), ":14: ", belowHome},
		{home("~//etc"), ":14: ", belowHome},
		{home("~root/.a"), ":14: ", belowHome},
		{home("/etc/passwd"), ":14: ", belowHome},
		{home("$HOME/.a"), ":14: ", belowHome},
		{home("~/.a/../../b"), ":14: ", belowHome},
		{small + "  resume: {paths: [..]}\n", ":14: spec.resume.paths[0]: ", belowHome},
		{small + "  on_unanswerable: relay\n", ":8: spec.interaction: ", "relay needs it"},
		{small + "  success_when: {exit_code: 256}\n", ":14: spec.success_when.exit_code: ", "0 to 255"},
		{small + "  other_map: [a]\n", ":14: spec.other_map: ", "expected a mapping"},
		{small + "  sandbox: {image: a, build: {base: b}}\n", ":14: spec.sandbox: ", "both image and build"},
		{small + "  sandbox: {build: {base: a, dockerfile: b}}\n", ":14: spec.sandbox.build: ", "exactly one of"},
		{small + "  sandbox: {build: {dockerfile: a, install: [b]}}\n", ":14: spec.sandbox.build: ", "only with base"},
		{small + "  sandbox: {build: {dockerfile: 'paddock:../a'}}\n", ":14: spec.sandbox.build.dockerfile: ", "recipe"},
		{small + "  sandbox: {mounts: [{source: ~/a, target: /a}]}\n", ":14: spec.sandbox.mounts[0].source: ", "never mounted"},
		{small + "  sandbox: {mounts: [{source: a, target: a}]}\n", ":14: spec.sandbox.mounts[0].target: ", "absolute"},
		{small + "  sandbox: {resources: {memory: 512}}\n", ":14: spec.sandbox.resources.memory: ", "512m"},
		{small + "  sandbox: {resources: {cpus: NaN}}\n", ":14: spec.sandbox.resources.cpus: ", "0.5"},
		{small + "  sandbox: {resources: {pids: -1}}\n", ":14: spec.sandbox.resources.pids: ", "from 1 up"},
	} {
		t.Run(c.where+c.what, func(t *testing.T) {
			_, err := parse("a.yaml", []byte(c.source), false, true)
			expectError(t, err, "a.yaml"+c.where, c.what)
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Errorf("%v holds no *Error", err)
			} else if strings.Contains(err.Error(), "\n") {
				t.Errorf("one mistake gave several errors:\n%v", err)
			}
		})
	}
}

func TestManyMistakesAreCutShort(t *testing.T) {
	source := small
	for i := range 500 {
		source += fmt.Sprintf("key%d: 1\n", i)
	}
	_, err := parse("a.yaml", []byte(source), false, true)
	expectError(t, err, "a.yaml:14: key0", "more mistakes")
	expect(t, "lines", strings.Count(err.Error(), "\n"), maxErrors)
}

func TestUnreadableFiles(t *testing.T) {
	dir := t.TempDir()
	check(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	put(t, filepath.Join(dir, "big"), small+strings.Repeat("#", maxFileBytes))
	for name, want := range map[string]string{"absent": "no such file", ".": "not a regular file", "fifo": "not a regular file", "big": "larger than 1 MiB"} {
		_, err := Load(filepath.Join(dir, name), false)
		expectError(t, err, dir, want)
	}
}

func TestShortForm(t *testing.T) {
	source := swap(t, small, "  id: small\n  name: Small\n  description: The least that is valid.\nprovenance: {authored_by: human, version: 0.1.0}\n", "  name: brief\n")
	path := put(t, filepath.Join(t.TempDir(), "a.yaml"), source)
	a, err := Load(path, false)
	check(t, err)
	expect(t, "id", a.ID, "brief")
	if len(a.Warnings) != 1 || !strings.Contains(a.Warnings[0], "a.yaml:3: metadata: this is the short form") {
		t.Errorf("warnings: %q", a.Warnings)
	}
	_, err = Load(path, true)
	expectError(t, err, "short form", "add metadata.id")
}

func TestSettingsWithNoEffectWarn(t *testing.T) {
	warnings := strings.Join(mustParse(t, small+"  sandbox: {image: a, allow: [a.example]}\n").Warnings, "\n")
	expectError(t, errors.New(warnings), "network: allowlist", "kind: container")
}

func FuzzParse(f *testing.F) {
	f.Add(small)
	f.Add(fullSource(f))
	f.Fuzz(func(t *testing.T, source string) {
		a, err := parse("a.yaml", []byte(source), false, true)
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("%v holds no *Error", err)
			}
			return
		}
		_, _ = a.Launch(Inputs{Statement: "Go."}) // must not panic
		if text := a.Review(BuildInputs{}).Text; strings.ContainsAny(text, "\x1b\r\u202e") {
			t.Fatalf("the review holds a control character: %q", text)
		}
	})
}
