package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/BurntSushi/toml"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// maxFileBytes is how much of a file is read. Only the start of a lock file matters.
const maxFileBytes = 1 << 20

// These bound the nesting of TOML, whose parser takes memory by the square of the depth.
const maxInlineTables = 1000

var deepKey = regexp.MustCompile(`(\.[ \t]*([\w-]+|"([^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){12}`)

// A repository is the files that the rules can see, each read once.
type repository struct {
	root     *os.Root
	tracked  map[string]bool // nil if every file counts
	texts    map[string]string
	parsed   map[string]string // as JSON
	problems []string
}

func openRepository(top string) (*repository, error) {
	root, err := os.OpenRoot(top)
	return &repository{root: root, texts: map[string]string{}, parsed: map[string]string{}}, err
}

// keepToTracked hides the files that a run's checkout would not have, unless git tracks none yet.
func (r *repository) keepToTracked(ctx context.Context) {
	if out, err := gitcmd.ReadOnly(r.root.Name()).Run(ctx, "ls-files", "-z"); err == nil && out != "" {
		r.tracked = map[string]bool{}
		for _, name := range gitcmd.Records(out) {
			r.tracked[name] = true
		}
	}
}

// Open implements [fs.FS]. Unlike the root's own, it does not wait for a writer to a FIFO.
func (r *repository) Open(name string) (fs.File, error) {
	return r.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Stat implements [fs.StatFS], and follows no link out of the repository.
func (r *repository) Stat(name string) (fs.FileInfo, error) { return r.root.Stat(name) }

func (r *repository) glob(pattern string) []string {
	names, _ := fs.Glob(r, pattern)
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := r.Stat(name)
		return err != nil || !info.Mode().IsRegular() || r.tracked != nil && !r.tracked[name]
	})
}

func (r *repository) text(name string) string {
	text, read := r.texts[name]
	if !read {
		var data []byte
		file, err := r.Open(name)
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(file, maxFileBytes))
			_ = file.Close()
		}
		r.notePassedOver(name, err)
		text = strings.ReplaceAll(string(bytes.TrimPrefix(data, []byte("\uFEFF"))), "\r\n", "\n")
		r.texts[name] = text
	}
	return text
}

// json returns a TOML file, or JSON that may have comments, as plain JSON. It is empty if the file is neither.
func (r *repository) json(name string) string {
	if _, done := r.parsed[name]; !done {
		data, err := toJSON(name, r.text(name))
		if info, statErr := r.root.Stat(name); statErr == nil && info.Size() > maxFileBytes {
			data, err = nil, fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
		}
		r.notePassedOver(name, err)
		r.parsed[name] = string(data)
	}
	return r.parsed[name]
}

func toJSON(name, text string) ([]byte, error) {
	var value map[string]any
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it is not UTF-8 text")
	}
	if path.Ext(name) == ".toml" {
		if deepKey.MatchString(text) || strings.Count(text, "{") > maxInlineTables {
			return nil, errors.New("its tables may be nested too deeply")
		}
		if _, err := toml.Decode(text, &value); err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}
	data := pretty.Spec([]byte(text))
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, fmt.Errorf("it is not a JSON object: %w", err)
	}
	return data, nil
}

func (r *repository) notePassedOver(name string, why error) {
	if why != nil {
		r.problems = append(r.problems, fmt.Sprintf("%s was passed over: %.200s", name, why))
	}
}

// A project is a directory of a repository. Its name is a [word], or a dot for the top.
type project struct {
	*repository
	dir string
}

// enter starts a command that is to run in the project.
func (p project) enter() string {
	if p.dir == "." {
		return ""
	}
	return "cd " + adapters.ShellQuote(p.dir) + " && "
}

func (p project) find(probe probe) (found []string) {
	pattern, fromTop := strings.CutPrefix(probe.File, "/")
	if !fromTop {
		pattern = path.Join(p.dir, pattern)
	}
	for _, name := range p.glob(pattern) {
		value := strings.TrimPrefix(name, p.dir+"/")
		if probe.Name != nil && !probe.Name.MatchString(value) {
			continue
		}
		if probe.Key != "" {
			value = gjson.Get(p.json(name), probe.Key).String()
		} else if probe.Match != nil {
			value = p.text(name)
		}
		if probe.Match != nil {
			groups := append([]string{""}, probe.Match.FindStringSubmatch(value)...)
			value = groups[len(groups)-1]
		}
		if value != "" && probe.Value != "" {
			value = probe.Value
		}
		if value != "" {
			found = append(found, value)
		}
	}
	return found
}

func (p project) findAll(probes []probe) (found []string) {
	for _, probe := range probes {
		found = append(found, p.find(probe)...)
	}
	return found
}
