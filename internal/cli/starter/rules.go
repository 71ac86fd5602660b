package starter

import (
	"bytes"
	"cmp"
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
)

//go:embed rules.yaml
var rulesText []byte

// placeholder stands for a version in an image's name, and in a command for what its step's condition found.
const placeholder = "{}"

type rules struct {
	NotProjects *regexp.Regexp `yaml:"not_projects"`
	Toolchains  []toolchain
}

func loadRules() (r rules, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(rulesText))
	decoder.KnownFields(true)
	err = decoder.Decode(&r)
	return r, err
}

type toolchain struct {
	Name      string
	Files     []string // patterns, any of which marks a project
	Image     string
	Feature   string // the dev container feature that adds it to an image
	Version   version
	Otherwise step // for an image that lacks the toolchain
	Steps     []step
}

// A probe looks at the files of a project. It finds their names or, if it reads them, a piece of their text.
type probe struct {
	File    string         // a pattern below the project or, after a slash, below the repository
	Name    *regexp.Regexp // narrows File
	Key     string         // a GJSON path in a JSON or TOML file
	Match   *regexp.Regexp // what is found is its group, if it has one
	Value   string         // is found instead
	OrLater bool           `yaml:"or_later"` // what is found is the least of the versions that suit
}

// A step adds to the file if one of If finds something, or there is no If, and none of Unless does.
type step struct {
	If, Unless []probe
	Each       bool // Run is for all that If finds, and not just the first
	Packages   []string
	Env        map[string]string
	Note       string // a comment above Run
	Run        []string
	Append     string // goes on the end of the last command
	First      []step // of these, the first that applies
	Steps      []step // and all of these
}

// word is all that a repository can put in a rule's command.
var word = regexp.MustCompile(`^\w[\w./-]{0,99}$`)

func (s step) apply(p project, to *Draft) (applies bool) {
	values := p.findAll(s.If)
	if len(s.If) > 0 && len(values) == 0 || len(p.findAll(s.Unless)) > 0 {
		return false
	}
	values = slices.DeleteFunc(values, func(value string) bool { return !word.MatchString(value) })
	if len(values) == 0 && strings.Contains(strings.Join(s.Run, "")+s.Append, placeholder) {
		return false
	}
	if !s.Each {
		values = append(values, "")[:1]
	}
	to.packages = append(to.packages, s.Packages...)
	maps.Copy(to.env, s.Env)
	note := s.Note
	for _, value := range values {
		for _, text := range s.Run {
			to.commands = append(to.commands, command{note: note, text: p.enter() + strings.ReplaceAll(text, placeholder, value)})
			note = ""
		}
		if s.Append != "" {
			to.commands[len(to.commands)-1].text += strings.ReplaceAll(s.Append, placeholder, value)
		}
	}
	for _, choice := range s.First {
		if choice.apply(p, to) {
			break
		}
	}
	for _, next := range s.Steps {
		next.apply(p, to)
	}
	return true
}

type version struct {
	From            []probe  // each finds a version or a range, and the first that does counts
	Prefer          []string // for a range, best first
	Default, Oldest string
}

var (
	number = regexp.MustCompile(`\d{1,4}(\.\d{1,4}){0,2}`)
	// Python's operators, as npm writes them.
	operators = strings.NewReplacer("===", "=", "==", "=", "~=", "~")
)

func (v version) choose(p project) string {
	for _, from := range v.From {
		for _, wanted := range p.find(from) {
			if from.OrLater {
				wanted = ">=" + wanted
			}
			if chosen := cmp.Or(v.within(wanted), number.FindString(wanted)); chosen != "" {
				if v.Oldest != "" && semver.MustParse(chosen).LessThan(semver.MustParse(v.Oldest)) {
					return v.Oldest
				}
				return chosen
			}
		}
	}
	return v.Default
}

// within returns a preferred version whose latest release, which its image has, is in the range.
func (v version) within(wanted string) string {
	constraint, err := semver.NewConstraint(operators.Replace(wanted))
	for _, candidate := range v.Prefer {
		if latest := candidate + strings.Repeat(".99", 2-strings.Count(candidate, ".")); err == nil && constraint.Check(semver.MustParse(latest)) {
			return candidate
		}
	}
	return ""
}
