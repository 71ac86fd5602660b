package starter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/cli/settings"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

type files = map[string]string

func dirWith(t *testing.T, content files) string {
	top := t.TempDir()
	for name, text := range content {
		name = filepath.Join(top, name)
		assert.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
	}
	return top
}

// drafted returns the settings that a run would read from the draft, a line each, and then its problems.
func drafted(t *testing.T, top string) string {
	t.Helper()
	d, err := New(t.Context(), top)
	assert.NoError(t, err)
	for line := range strings.SplitSeq(d.YAML(), "\n") {
		assert.Equal(t, termtext.Visible(line), line)
	}
	file, err := settings.LoadRepo(dirWith(t, files{settings.RepoFile: d.YAML()}))
	assert.NoError(t, err)
	var text string
	for _, s := range file.Settings {
		text += fmt.Sprintf("%s=%s\n", s.Label(), strings.TrimPrefix(s.Value, "docker.io/library/"))
	}
	return text + strings.Join(d.Problems, "\n")
}

func TestProjects(t *testing.T) {
	const devcontainer = ".devcontainer/devcontainer.json"
	for name, c := range map[string]struct {
		files
		has, lacks []string
	}{
		"Go":               {files{"go.mod": "module a\n\ngo 1.25.3\n"}, []string{"=golang:1.25\n", "GOTOOLCHAIN=auto", "=go mod download\n", "allow=public"}, []string{"packages"}},
		"Go's toolchain":   {files{"go.mod": "go 1.22\ntoolchain go1.26.1\n", "vendor/modules.txt": ""}, []string{"=golang:1.26\n"}, []string{"download"}},
		"an old Go":        {files{"go.mod": "go 1.9\n"}, []string{"=golang:1.21\n"}, nil},
		"npm":              {files{"package.json": `{"engines": {"node": "^20.9 || ^22"}}`, "package-lock.json": "", ".gitignore": "node_modules/\n"}, []string{"=node:22\n", "=npm ci\n"}, []string{".gitignore"}},
		"npm with no lock": {files{"package.json": "{}", ".nvmrc": "lts/*\n"}, []string{"=node:24\n", "--no-package-lock", "node_modules/.gitignore"}, nil},
		"pnpm":             {files{"package.json": `{"packageManager": "pnpm@9.1.0+sha256.ab"}`, "pnpm-lock.yaml": "", ".nvmrc": "v20.11.0\n"}, []string{"=node:20.11.0\n", " pnpm@9.1.0\n", "=pnpm install --frozen-lockfile\n"}, nil},
		"a named Node.js":  {files{"package.json": "{}", ".nvmrc": "lts/iron\n"}, []string{"=node:20\n"}, nil},
		"an old pnpm":      {files{"package.json": "{}", "pnpm-lock.yaml": "lockfileVersion: '6.0'\n"}, []string{" pnpm@8\n"}, nil},
		"Yarn 1":           {files{"package.json": "{}", "yarn.lock": "# yarn lockfile v1\n"}, []string{"=yarn install --frozen-lockfile\n"}, nil},
		"Yarn 4":           {files{"package.json": `{"packageManager": "yarn@4.4.1"}`}, []string{"cli-dist@4.4.1\n", "=yarn install --immutable\n"}, nil},
		"Bun":              {files{"package.json": "{}", "bun.lockb": ""}, []string{" bun@1\n", "=bun install --frozen-lockfile\n"}, nil},
		"requirements": {
			files{"requirements.txt": "", "requirements-dev.txt": "", "requirements-docs.txt": "", ".python-version": "3.11\n"},
			[]string{"=python:3.11\n", "-r requirements.txt\n", "-r requirements-dev.txt\n"}, []string{"docs", " -e "},
		},
		"an extra and a group": {
			files{"pyproject.toml": "[project]\nrequires-python = '>=3.9,<3.13'\noptional-dependencies.docs = []\noptional-dependencies.tests = []\n[dependency-groups]\ndev = []\n"},
			[]string{"=python:3.12\n", "-e '.[tests]'\n", "--group dev\n", "egg-info"}, nil,
		},
		"uv":     {files{"pyproject.toml": "[project]\nrequires-python = '==3.10.*'\n[dependency-groups]\ntest = []\n", "uv.lock": ""}, []string{"=python:3.10\n", "=uv sync --frozen --all-packages --group test\n"}, []string{" -e "}},
		"Poetry": {files{"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.11'\n"}, []string{"=python:3.11\n", "=poetry install --no-interaction && rm -f poetry.lock\n"}, nil},
		"Rust":   {files{"Cargo.toml": "", "Cargo.lock": "", "rust-toolchain.toml": "[toolchain]\nchannel = \"1.85.0\"\n"}, []string{"=rust:1.85.0\n", "=cargo fetch --locked\n"}, nil},
		"Maven":  {files{"pom.xml": "<maven.compiler.source>1.8</maven.compiler.source>", "build.gradle": ""}, []string{"=maven:3-eclipse-temurin-17\n", "=mvn -B"}, []string{"gradle"}},
		"Gradle": {files{"build.gradle.kts": "kotlin { jvmToolchain(11) }", "gradlew": ""}, []string{"=gradle:jdk11\n", "=./gradlew "}, nil},
		"Go and Node": {
			files{"go.mod": "go 1.26\n", "web/package.json": "{}", "web/package-lock.json": "", "docs/requirements.txt": "", "a;id/package.json": "{}"},
			[]string{"=golang:1.26\n", "packages=nodejs", "=cd web && npm ci\n"}, []string{"pip", "a;id"},
		},
		"a malformed manifest": {files{"package.json": `{"engines": `}, []string{"=node:24\n", "package.json was passed over: it is not a JSON object"}, nil},
		"a huge manifest":      {files{"pyproject.toml": "#" + strings.Repeat("x", maxFileBytes)}, []string{"=python:3.13\n", "it is over 1 MiB"}, nil},
		"a nested manifest":    {files{"pyproject.toml": "a" + strings.Repeat(".a", 100_000) + " = 1"}, []string{"=python:3.13\n", "passed over"}, nil},
		"text for a version": {
			files{"package.json": `{"packageManager": "pnpm@9;id", "engines": {"node": "$(id)\nsetup: [x]"}}`},
			[]string{"=node:24\n", " pnpm@9\n"}, []string{"id", "setup"},
		},
		"a dev container": {
			files{"go.mod": "", devcontainer: `{ // mine
				"image": "registry.test/dev:1", /* pinned */
				"initializeCommand": "on-the-host",
				"postCreateCommand": {"b": "echo a: b # c", "a": ["echo", "two words"], "c": "go mod download"},
				"onCreateCommand": "ls ${containerWorkspaceFolder}\nsetup: [x]\u001b[2J\u202e",
				"updateContentCommand": "sudo make\n- root",
			}`},
			[]string{"=registry.test/dev:1\n", "null\ninstall.run=ls /workspace\nsetup: [x]\x1b[2J\u202e\ninstall.run=echo a: b # c\ninstall.run=echo 'two words'\ninstall.allow"},
			[]string{"on-the-host", "root", "setup="},
		},
		"a toolchain from a feature": {
			files{"go.mod": "go 1.26", ".devcontainer.json": `{"image": "debian", "features": {"registry.test/features/go:1": {}}}`}, []string{"=golang:1.26\n"}, nil,
		},
		"a dev container that builds": {
			files{"go.mod": "go 1.26", devcontainer: `{"build": {"dockerfile": "Dockerfile"}, "postCreateCommand": "its-own-tool"}`}, []string{"=golang:1.26\n"}, []string{"its-own-tool"},
		},
		"text for an image": {files{"go.mod": "go 1.26", devcontainer: `{"image": "a\nsetup: [x]"}`}, []string{"=golang:1.26\n", "the image in"}, []string{"setup="}},
	} {
		t.Run(name, func(t *testing.T) {
			got := drafted(t, dirWith(t, c.files))
			assert.Contains(t, got, c.has...)
			assert.Lacks(t, got, c.lacks...)

			fromWindows := files{}
			for name, text := range c.files {
				fromWindows[name] = "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
			}
			assert.Equal(t, drafted(t, dirWith(t, fromWindows)), got, "with CRLF and a byte-order mark")
		})
	}
}

func TestOnlyTrackedFilesCount(t *testing.T) {
	top := testrig.NewRepo(t, files{"package.json": "{}"})
	assert.NoError(t, os.WriteFile(filepath.Join(top, "package-lock.json"), nil, 0o600))
	assert.Contains(t, drafted(t, top), "npm install --no-package-lock")
}

// A harness can leave one in a workdir, at which the next run takes a glance.
func TestAFIFOInADirectorysPlaceIsPassedOver(t *testing.T) {
	top := dirWith(t, files{"go.mod": "go 1.25\n"})
	assert.NoError(t, syscall.Mkfifo(filepath.Join(top, "requirements"), 0o600), syscall.Mkfifo(filepath.Join(top, ".devcontainer"), 0o600))
	assert.Equal(t, Glance(top), "go.mod")
	assert.Contains(t, drafted(t, top), "=golang:1.25\n")
}

func TestANameCannotEndTheFirstComment(t *testing.T) {
	top := dirWith(t, files{".devcontainer/a\nallow: [x.test] #/devcontainer.json": `{"image": "a"}`})
	assert.Equal(t, drafted(t, top), "base_image=a:latest\n")
}

func TestNothingOutsideTheRepositoryIsRead(t *testing.T) {
	top, outside := dirWith(t, files{"config/versions": "20"}), dirWith(t, files{"go.mod": "go 1.26", "devcontainer.json": `{"image": "private"}`})
	assert.NoError(t, os.Symlink(filepath.Join(outside, "go.mod"), filepath.Join(top, "go.mod")), os.Symlink(outside, filepath.Join(top, ".devcontainer")),
		syscall.Mkfifo(filepath.Join(top, "pom.xml"), 0o600))
	_, err := New(t.Context(), top)
	assert.Equal(t, errors.Is(err, ErrNoProject), true)
	assert.Equal(t, Glance(top), "")

	assert.NoError(t, os.WriteFile(filepath.Join(top, "package.json"), []byte("{}"), 0o600), os.Symlink("config/versions", filepath.Join(top, ".nvmrc")))
	assert.Contains(t, drafted(t, top), "=node:20\n")
	assert.Equal(t, Glance(top), "package.json")
}
