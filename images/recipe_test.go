package images

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// writeTree writes files under dir. A content of "-> target" makes a link.
func writeTree(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		check(t, os.RemoveAll(name))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			check(t, os.Symlink(target, name))
		} else {
			check(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func recipeIn(t *testing.T, dir string) *Recipe {
	t.Helper()
	recipe, err := NewRecipe(Source{Dockerfile: filepath.Join(dir, "Dockerfile")})
	check(t, err)
	return recipe
}

func TestFilesAreThoseTheBuildUses(t *testing.T) {
	const whole = "Dockerfile a.txt b.md d d/c.txt d/e d/e/f.txt link"
	for _, test := range []struct{ steps, ignoreFile, ignore, want string }{
		{steps: "RUN true"},
		{steps: "COPY a.txt /", want: "a.txt"},
		{steps: `COPY ["/a.txt", "../b.md", "/"]`, want: "a.txt b.md"},
		{steps: "ADD ./d/e/ /", want: "d/e d/e/f.txt"},
		{steps: "COPY *.txt [a-d]/*.txt /", want: "a.txt d/c.txt"},
		{steps: "ADD https://example.com/a.txt /"},
		{steps: "COPY --from=other a.txt /"},
		{steps: "COPY <<EOF /x\na.txt\nEOF"},
		{steps: "ONBUILD COPY a.txt /"},
		{steps: "ONBUILD COPY a.txt /\nFROM first", want: "a.txt"},
		{steps: "COPY a.txt /\nFROM scratch\nCOPY b.md /", want: "b.md"},
		{steps: "COPY a.txt /\nFROM scratch\nCOPY --from=0 / /", want: "a.txt"},
		{steps: "RUN --mount=type=bind,source=b.md,target=/b true", want: "b.md"},
		{steps: "RUN --mount=type=cache,target=/b true"},
		{steps: "RUN --mount=target=/b true", want: whole},
		{steps: "RUN --mount=type=$T,target=/b true", want: whole},
		{steps: "ARG F=a.txt\nCOPY $F /", want: whole},
		{steps: "COPY link /", want: whole},
		{steps: "COPY link/c.txt /", want: whole},
		{steps: "COPY . /", want: whole},
		{"COPY d /", ".dockerignore", "\ufeffd/e\r\n", "d d/c.txt"},
		{"COPY d /", ".containerignore", "**/*.txt", "d d/e"},
		{"COPY . /", ".dockerignore", "*\n!d/e/f.txt", "d/e/f.txt"},
		{"COPY . /", "Dockerfile.dockerignore", "*\n!**/c.txt", "d/c.txt"},
	} {
		dir := writeTree(t, t.TempDir(), map[string]string{
			"Dockerfile": "FROM scratch AS first\n" + test.steps,
			"a.txt":      "a", "b.md": "b", "d/c.txt": "c", "d/e/f.txt": "f", "link": "-> d",
		})
		if test.ignoreFile != "" {
			writeTree(t, dir, map[string]string{test.ignoreFile: test.ignore})
		}
		if got := strings.Join(slices.Sorted(maps.Keys(recipeIn(t, dir).Files())), " "); got != test.want {
			t.Errorf("%q ignoring %q: got %q, want %q", test.steps, test.ignore, got, test.want)
		}
	}
}

func TestHashFollowsWhatTheBuildUses(t *testing.T) {
	const dockerfile = "FROM scratch\nCOPY \\\n src /\n"
	hash := func(edit map[string]string, mode os.FileMode) string {
		dir := writeTree(t, t.TempDir(), map[string]string{"Dockerfile": dockerfile, ".dockerignore": "**/*.log", "src/a": "a", "src/l": "-> a"})
		check(t, os.Chmod(filepath.Join(writeTree(t, dir, edit), "src/a"), mode))
		return recipeIn(t, dir).Hash()
	}
	original := hash(nil, 0o644)
	for _, edit := range []map[string]string{
		nil, {"unrelated": "x"}, {"src/x.log": "x"}, {"Dockerfile": "\ufeff" + strings.ReplaceAll(dockerfile, "\n", "\r\n")},
	} {
		if hash(edit, 0o644) != original {
			t.Errorf("%q changed the hash", edit)
		}
	}
	for _, edit := range []map[string]string{
		{"src/a": "b"}, {"src/new": ""}, {"src/l": "-> b"}, {"src/l": "a"}, {"Dockerfile": dockerfile + "ENV A=1"},
	} {
		if hash(edit, 0o644) == original {
			t.Errorf("%q left the hash as it was", edit)
		}
	}
	if hash(nil, 0o755) == original {
		t.Error("a new mode left the hash as it was")
	}
}

func TestInstallCommandsStayText(t *testing.T) {
	for _, command := range []string{"a && b", "a\nFROM evil", `a \`, "a \\ \n", "a\rUSER 0", "--mount=target=/x a", `["a"]`, "cat <<EOF", "# a", ""} {
		recipe, err := NewRecipe(Source{Base: "debian", Install: []string{command, "last"}})
		check(t, err)
		parsed, err := parser.Parse(strings.NewReader(recipe.Dockerfile()))
		check(t, err)
		if len(parsed.AST.Children) != 3 {
			t.Fatalf("%q gave %q", command, recipe.Dockerfile())
		}
		run := parsed.AST.Children[1]
		word := run.Next
		if run.Attributes["json"] {
			word = word.Next.Next
		}
		if word.Value != command || len(run.Flags) > 0 {
			t.Errorf("%q became %q", command, run.Original)
		}
	}
}

func TestImagesAreNamedInFull(t *testing.T) {
	recipe, err := NewRecipe(Source{Inline: "ARG V=12\nARG B=debian:${V}\nFROM unused\nFROM \\\n $B AS Tools\n" +
		"FROM --platform=$BUILDPLATFORM me/x-$TARGETARCH\nCOPY --from=tools /a /a\nCOPY --from=uv /uv /\n" +
		"RUN --mount=from=go,target=/a \\\n --mount=target=/b,from=go true"})
	check(t, err)
	base := "docker.io/me/x-" + runtime.GOARCH + ":latest"
	want := "ARG V=12\nARG B=debian:${V}\nFROM unused\nFROM docker.io/library/debian:12 AS Tools\n\n" +
		"FROM --platform=$BUILDPLATFORM " + base + "\nCOPY --from=tools /a /a\nCOPY --from=docker.io/library/uv:latest /uv /\n" +
		"RUN --mount=from=docker.io/library/go:latest,target=/a \\\n --mount=target=/b,from=docker.io/library/go:latest true"
	if recipe.plan.qualified != want {
		t.Errorf("got\n%s\nwant\n%s", recipe.plan.qualified, want)
	}
	images := []string{base, "docker.io/library/debian:12", "docker.io/library/uv:latest", "docker.io/library/go:latest"}
	if !slices.Equal(recipe.plan.images, images) || recipe.plan.base != base {
		t.Errorf("got images %q on base %q", recipe.plan.images, recipe.plan.base)
	}
}

func TestBadSources(t *testing.T) {
	outside := writeTree(t, t.TempDir(), map[string]string{"secret": "FROM scratch"})
	dir := writeTree(t, t.TempDir(), map[string]string{
		"linked": "-> " + outside + "/secret", "out": "-> " + outside,
		"escape": "FROM scratch\nCOPY out/secret /", "fifo": "FROM scratch\nCOPY pipe /", "huge": "FROM scratch\nCOPY big /", "big": "",
	})
	check(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	check(t, os.Truncate(dir+"/big", maxContextBytes+1))
	for _, test := range []struct {
		source Source
		want   string
	}{
		{Source{}, "exactly one"},
		{Source{Base: "a", Inline: "FROM a"}, "exactly one"},
		{Source{Inline: "FROM a", Install: []string{"x"}}, "only with base"},
		{Source{Base: "a\nRUN evil"}, "not an image name"},
		{Source{Base: `a \`}, "not an image name"},
		{Source{Inline: "# nothing"}, "invalid Dockerfile"},
		{Source{Inline: "ARG A"}, "needs a FROM"},
		{Source{Inline: "FROM a\nRNU x"}, "line 2"},
		{Source{Inline: "ARG A\nFROM $A"}, "line 2"},
		{Source{Inline: "ARG A=x\n" + strings.Repeat("ARG A=$A$A\n", 64) + "FROM a"}, "4 KiB"},
		{Source{Inline: "\xff\xfeF\x00"}, "UTF-8"},
		{Source{Inline: strings.Repeat("\n", maxTextBytes+1)}, "1 MiB"},
		{Source{Inline: "FROM a\nCOPY x /"}, "no context"},
		{Source{Inline: "FROM a\nRUN --network=host x"}, "host's network"},
		{Source{Inline: "# syntax=example.com/frontend\nFROM a"}, "docker/dockerfile"},
		{Source{Dockerfile: "Dockerfile"}, "absolute"},
		{Source{Dockerfile: dir + "/absent"}, "no such file"},
		{Source{Dockerfile: dir + "/linked"}, "inside its own directory"},
		{Source{Dockerfile: dir + "/pipe"}, "not a regular file"},
		{Source{Dockerfile: dir + "/escape"}, `the link "out"`},
		{Source{Dockerfile: dir + "/fifo"}, "FIFO"},
		{Source{Dockerfile: dir + "/huge"}, "2 GiB"},
		{Source{Bundled: "../echo"}, "no bundled image"},
		{Source{Bundled: "echo", HelperDir: dir}, "install it beside paddock"},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, err := NewRecipe(test.source)
			wantError(t, err, test.want)
		})
	}
}

func TestEveryBundledRecipeLoads(t *testing.T) {
	helpers := writeTree(t, t.TempDir(), map[string]string{"real": "program", "paddock-echo": "-> real"})
	bundled, err := harnesses.ReadDir("harnesses")
	check(t, err)
	for _, file := range bundled {
		name := strings.TrimSuffix(file.Name(), ".Dockerfile")
		recipe, err := NewRecipe(Source{Bundled: name, HelperDir: helpers})
		check(t, err)
		if _, has := recipe.Files()["paddock-echo"]; has != (name == "echo") {
			t.Errorf("%s has files %v", name, recipe.Files())
		}
	}
}
