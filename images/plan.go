package images

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// plan is what a Dockerfile needs from outside itself. Stages that the last does not need are left out.
type plan struct {
	sources []string // patterns of context paths
	images  []string // to pull first
	base    string   // the image that the result is built on, if any
	// qualified is the Dockerfile with every image named in full, on the same line as before.
	// Podman would otherwise look for a short name under localhost/ and its search registries.
	qualified string
}

type planner struct {
	plan
	lines   []string
	stages  []instructions.Stage
	globals []instructions.ArgCommand // those before the first FROM
	seen    map[int]bool
	lexer   *shell.Lex
	args    map[string]string
}

func newPlanner(text string) (*planner, error) {
	p := &planner{lines: strings.Split(text, "\n"), seen: map[int]bool{}}
	parsed, err := parser.Parse(strings.NewReader(text))
	if err == nil {
		p.lexer = shell.NewLex(parsed.EscapeToken)
		p.stages, p.globals, err = instructions.Parse(parsed.AST, nil)
	}
	if err == nil && len(p.stages) == 0 {
		err = errors.New("it needs a FROM line")
	}
	if err == nil {
		err = p.setArgs()
	}
	return p, err
}

func newPlan(text string) (*plan, error) {
	if err := checkSyntax(text); err != nil {
		return nil, err
	}
	p, err := newPlanner(text)
	if err != nil {
		return nil, fmt.Errorf("invalid Dockerfile: %w", err)
	}
	if err := p.visit(len(p.stages)-1, true); err != nil {
		return nil, err
	}
	p.qualified = strings.Join(p.lines, "\n")
	return &p.plan, nil
}

// checkSyntax refuses a third party's front end, which could build something other than what was read.
func checkSyntax(text string) error {
	frontend, _, _, found := parser.DetectSyntax([]byte(text))
	if !found {
		return nil
	}
	if named, err := parseRef(frontend); err != nil || reference.FamiliarName(named) != "docker/dockerfile" {
		return fmt.Errorf("the Dockerfile asks for syntax %.100q: use docker/dockerfile, or remove the line", frontend)
	}
	return nil
}

// Get and Keys give the lexer the arguments that FROM lines see.
func (p *planner) Get(name string) (string, bool) { value, ok := p.args[name]; return value, ok }
func (p *planner) Keys() []string                 { return nil }

func (p *planner) expand(word string) (string, error) {
	value, _, err := p.lexer.ProcessWord(word, p)
	if len(value) > maxArgBytes {
		return "", errors.New("an ARG before FROM expands to more than 4 KiB: shorten it")
	}
	return value, err
}

func (p *planner) setArgs() (err error) {
	p.args = map[string]string{}
	for _, side := range []string{"BUILD", "TARGET"} {
		p.args[side+"OS"], p.args[side+"ARCH"], p.args[side+"PLATFORM"] = "linux", runtime.GOARCH, "linux/"+runtime.GOARCH
	}
	for _, command := range p.globals {
		for _, arg := range command.Args {
			if arg.Value == nil {
				continue
			}
			if p.args[arg.Key], err = p.expand(*arg.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// visit plans a stage and those it needs. final marks the stages that the result is built on.
func (p *planner) visit(index int, final bool) error {
	if p.seen[index] {
		return nil
	}
	p.seen[index] = true
	stage := p.stages[index]
	if err := p.visitBase(index, final); err != nil {
		return atLine(stage.Location, err)
	}
	for _, command := range stage.Commands {
		if _, trigger := command.(*instructions.OnbuildCommand); trigger && index == len(p.stages)-1 {
			continue
		}
		if err := p.visitCommand(command); err != nil {
			return atLine(command.Location(), err)
		}
	}
	return nil
}

func (p *planner) visitBase(index int, final bool) error {
	stage := p.stages[index]
	base, err := p.expand(stage.BaseName)
	if err != nil || base == "scratch" {
		return err
	}
	if parent := stageNamed(p.stages[:index], base); parent >= 0 {
		return p.visit(parent, final)
	}
	image, err := p.addImage(base)
	if err != nil {
		return err
	}
	if final {
		p.base = image
	}
	words := strings.Fields(stage.SourceCode)
	at := slices.Index(words[1:], stage.BaseName)
	if at < 0 {
		return fmt.Errorf("write the image %s in one piece", stage.BaseName)
	}
	words[at+1] = image
	p.rewrite(stage.Location, words)
	return nil
}

// rewrite replaces an instruction, and keeps the other lines where they are.
func (p *planner) rewrite(location []parser.Range, words []string) {
	lines := p.linesAt(location)
	clear(lines)
	lines[0] = strings.Join(words, " ")
}

func (p *planner) visitCommand(command instructions.Command) error {
	sources, froms, err := inputs(command)
	if err != nil {
		return err
	}
	p.sources = append(p.sources, sources...)
	for _, from := range froms {
		if err := p.visitFrom(from, p.linesAt(command.Location())); err != nil {
			return err
		}
	}
	return nil
}

// visitFrom plans the stage or image that a from= option names.
func (p *planner) visitFrom(from string, lines []string) error {
	if index, err := strconv.Atoi(from); err == nil && index >= 0 && index < len(p.stages) {
		return p.visit(index, false)
	}
	if index := stageNamed(p.stages, from); index >= 0 {
		return p.visit(index, false)
	}
	if from == "scratch" {
		return nil
	}
	image, err := p.addImage(from)
	if err != nil {
		return fmt.Errorf("from= takes a stage or an image, and no variable: %w", err)
	}
	option := regexp.MustCompile(`(?i:\bfrom=)["']?(` + regexp.QuoteMeta(from) + `)(?:["',\s\\` + "`" + `]|$)`)
	for i, line := range lines {
		if at := option.FindStringSubmatchIndex(line); at != nil && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			lines[i] = line[:at[2]] + image + line[at[3]:]
			return nil
		}
	}
	return fmt.Errorf("write from=%s in one piece, on one line", from)
}

func (p *planner) addImage(ref string) (string, error) {
	image, err := Normalize(ref)
	if err == nil && !slices.Contains(p.images, image) {
		p.images = append(p.images, image)
	}
	return image, err
}

func (p *planner) linesAt(location []parser.Range) []string {
	return p.lines[location[0].Start.Line-1 : min(location[len(location)-1].End.Line, len(p.lines))]
}

func stageNamed(stages []instructions.Stage, name string) int {
	return slices.IndexFunc(stages, func(stage instructions.Stage) bool {
		return stage.Name != "" && strings.EqualFold(stage.Name, name)
	})
}

// lineError keeps the line at fault when the error passes up through the stages that need it.
type lineError struct{ error }

func atLine(location []parser.Range, err error) error {
	if errors.As(err, &lineError{}) {
		return err
	}
	return lineError{fmt.Errorf("invalid Dockerfile: line %d: %w", location[0].Start.Line, err)}
}

// inputs returns the context patterns that an instruction reads, and the stages and images.
func inputs(command instructions.Command) (sources, froms []string, err error) {
	switch command := command.(type) {
	case *instructions.OnbuildCommand:
		return triggerInputs(command.Expression)
	case *instructions.CopyCommand:
		if command.From != "" {
			return nil, []string{command.From}, nil
		}
		for _, source := range command.SourcePaths {
			sources = append(sources, pattern(source))
		}
	case *instructions.AddCommand:
		for _, source := range command.SourcePaths {
			if !strings.Contains(source, "://") && !strings.HasPrefix(source, "git@") {
				sources = append(sources, pattern(source))
			}
		}
	case *instructions.RunCommand:
		return runInputs(command)
	}
	return sources, nil, nil
}

func runInputs(run *instructions.RunCommand) (sources, froms []string, err error) {
	// BuildKit refuses this unless it is granted. Podman would allow it.
	if instructions.GetNetwork(run) == instructions.NetworkHost {
		return nil, nil, errors.New("a build step cannot have the host's network: remove --network=host")
	}
	// A mount's options are parsed only when they are expanded.
	if err := run.Expand(func(word string) (string, error) { return word, nil }); err != nil {
		if strings.Contains(err.Error(), "$") {
			return []string{wholeContext}, nil, nil
		}
		return nil, nil, err
	}
	for _, mount := range instructions.GetMounts(run) {
		if mount.From != "" {
			froms = append(froms, mount.From)
		} else if mount.Type == instructions.MountTypeBind {
			sources = append(sources, pattern(mount.Source))
		}
	}
	return sources, froms, nil
}

func triggerInputs(trigger string) (sources, froms []string, err error) {
	parsed, err := parser.Parse(strings.NewReader(trigger))
	if err != nil {
		return nil, nil, err
	}
	command, err := instructions.ParseCommand(parsed.AST.Children[0])
	if err != nil {
		return nil, nil, err
	}
	return inputs(command)
}

// pattern returns a clean pattern that covers a source, whatever variables, quotes and escapes make of it.
func pattern(source string) string {
	clean := path.Clean("/" + source)[1:]
	_, malformed := path.Match(clean, "")
	if clean == "" || malformed != nil || strings.ContainsAny(source, "$\"'\\`") || strings.Contains(source, "**") {
		return wholeContext
	}
	return clean
}
