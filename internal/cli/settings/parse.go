package settings

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

const (
	formatVersion = "1"
	maxErrors     = 20
	// maxSettings, with maxFileBytes of expanded text, keeps a review short enough to be read.
	maxSettings = 500
)

const (
	keyVersion    = "version"
	keyRuntime    = "runtime"
	keyFiles      = "files"
	keyRegistry   = "registry"
	keyKubernetes = "kubernetes"
	keyBaseImage  = "base_image"
	keySetup      = "setup"
	keyEnv        = "env"
	keyPassEnv    = "pass_env"
	keyAllow      = "allow"
	keyForward    = "forward"
	keyLimits     = "limits"
	keyAdapters   = "adapters"
	knobModel     = "model"
)

const notForRepo = "a repository cannot choose where your code and logins go, or how they are confined there: move this to your own settings file"

var (
	keys = []string{
		keyVersion, keyRuntime, keyFiles, keyRegistry, keyKubernetes, keyBaseImage, keySetup, keyEnv, keyPassEnv, keyAllow, keyForward, keyLimits, keyAdapters,
	}
	variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	adapterID    = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

type parser struct {
	file             *File
	errs             []error
	lines            map[string]int // by slot
	count, textBytes int
}

func (f *File) parse(source []byte) error {
	root, err := adapters.ParseYAML(f.Path, source, "all the settings in the first")
	if err != nil || root == nil {
		return err
	}
	p := &parser{file: f, lines: map[string]int{}}
	for key, value := range p.mapping(root, "") {
		// First, since a later format's keys are not typos.
		if key.Value == keyVersion && strings.TrimSuffix(value.Value, ".0") != formatVersion {
			p.failf(key, keyVersion, "this paddock reads version %s, not %.20q: correct it, or upgrade paddock", formatVersion, value.Value)
		}
	}
	if len(p.errs) == 0 {
		for key, value := range p.mapping(root, "") {
			p.section(key, value)
		}
	}
	if p.count > maxSettings || p.textBytes > maxFileBytes {
		return &adapters.Error{File: f.Path, Message: fmt.Sprintf("with its aliases expanded it has more than %d settings or %d KiB of text: use fewer", maxSettings, maxFileBytes>>10)}
	}
	return errors.Join(p.errs...)
}

func (p *parser) section(key, value *yaml.Node) {
	s := Setting{Key: key.Value}
	switch s.Key {
	case keyVersion:
	case keyRuntime:
		p.add(s, value, readRuntime)
	case keyFiles:
		p.add(s, value, usersOnly(readWith(ParseFiles)))
	case keyRegistry:
		p.add(s, value, usersOnly(readWith(ParseRegistry)))
	case keyKubernetes:
		p.cluster(value)
	case keyBaseImage:
		p.add(s, value, readWith(parseImage))
	case keySetup:
		p.addEach(s, value, readCommand)
	case keyAllow:
		p.addEach(s, value, readRule)
	case keyForward:
		p.addEach(s, value, readForward)
	case keyPassEnv:
		if p.file.InRepo {
			p.failf(key, s.Key, "a repository cannot take your variables: move this to your own settings file")
			return
		}
		p.addEach(s, value, readPassed)
	case keyEnv:
		for name, text := range p.mapping(value, s.Key) {
			s.Name = name.Value
			p.add(s, text, checkVariable)
		}
	case keyLimits:
		p.limits(value)
	case keyAdapters:
		for id, body := range p.mapping(value, s.Key) {
			p.adapter(id, body)
		}
	case knobModel, "config":
		p.failf(key, s.Key, `this is given for each adapter: move it below "adapters:" and the adapter's id`)
	default:
		fix := adapters.Choices(s.Key, keys)
		if l, _ := findLimit(strings.ReplaceAll(s.Key, "-", "_")); l.name != "" {
			fix = fmt.Sprintf(`write %q below "limits:"`, l.name)
		} else if o, _ := findClusterOption(s.Key); o.key != "" {
			fix = fmt.Sprintf(`write %q below "kubernetes:"`, o.key)
		}
		p.failf(key, s.Key, "unknown key: %s", fix)
	}
}

func (p *parser) limits(n *yaml.Node) {
	for name, value := range p.mapping(n, keyLimits) {
		s := Setting{Key: keyLimits, Name: name.Value}
		l, known := findLimit(s.Name)
		if l.name == "" {
			p.failf(name, s.Label(), "unknown key: %s", adapters.Choices(s.Name, known))
			continue
		}
		p.add(s, value, func(s *Setting) (err error) {
			if s.amount, err = l.parse(s.Value); err != nil {
				return notAllowed(s.Value, err)
			}
			s.Value = l.format(s.amount)
			return nil
		})
	}
}

func (p *parser) adapter(id, body *yaml.Node) {
	s := Setting{Key: keyAdapters, Adapter: id.Value}
	label := s.Label()
	if !adapterID.MatchString(id.Value) {
		p.failf(id, label, "not an adapter's id, which has lower-case letters, digits and dashes: `paddock adapters list` shows them")
		return
	}
	for key, value := range p.mapping(body, label) {
		switch key.Value {
		case knobModel:
			s.Name = knobModel
			p.add(s, value, nil)
		case "config":
			for name, text := range p.mapping(value, label+".config") {
				s.Name = name.Value
				p.add(s, text, nil)
			}
		default:
			fix := `write a knob other than the model below "config:"`
			if near := adapters.Nearest(key.Value, knobModel, "config"); near != "" {
				fix = fmt.Sprintf("did you mean %q?", near)
			}
			p.failf(key, label+"."+key.Value, "unknown key: %s", fix)
		}
	}
}

// mapping and addEach take a heading with nothing below it as empty.
func (p *parser) mapping(n *yaml.Node, label string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n.Kind != yaml.MappingNode && n.Tag != "!!null" {
			p.failf(n, label, `expected a mapping: write "key: value" lines, with a space after the colon and no dash`)
			return
		}
		for pair := range slices.Chunk(n.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

func (p *parser) addEach(s Setting, n *yaml.Node, read func(*Setting) error) {
	if n.Kind != yaml.SequenceNode && n.Tag != "!!null" {
		p.failf(n, s.Label(), `expected a list: start each item on a line of its own with "- "`)
		return
	}
	for _, item := range n.Content {
		p.add(s, item, read)
	}
}

// add takes a value as it is written, so 1.10 and no stay what they are. read, if any, checks it and makes it canonical.
func (p *parser) add(s Setting, n *yaml.Node, read func(*Setting) error) {
	p.count++
	p.textBytes += len(s.Adapter) + len(s.Name) + len(n.Value)
	s.Value, s.File, s.Line = n.Value, p.file, n.Line
	var err error
	switch {
	case n.Kind != yaml.ScalarNode:
		err = errors.New(`expected one value: put it in quotes if it has ": " or brackets`)
	case n.Tag == "!!null":
		err = errors.New(`it has no value: give one, in quotes if it is empty, ~ or null or starts with #, or remove it`)
	case strings.Contains(s.Value, "\x00"):
		err = errors.New("it holds a NUL: remove that")
	case read != nil:
		err = read(&s)
	}
	slot := s.slot()
	switch first := p.lines[slot]; {
	case err != nil:
		p.failf(n, s.Label(), "%v", err)
	case slot == "" || first == 0:
		p.lines[slot] = s.Line
		p.file.Settings = append(p.file.Settings, s)
	case s.Key != keyAllow: // a rule means the same twice
		p.failf(n, s.Label(), "line %d sets this too: remove one of them", first)
	}
}

func (p *parser) failf(n *yaml.Node, label, format string, args ...any) {
	if len(p.errs) < maxErrors {
		p.errs = append(p.errs, &adapters.Error{File: p.file.Path, Line: n.Line, Field: label, Message: fmt.Sprintf(format, args...)})
	}
}

func notAllowed(value string, fix error) error {
	return fmt.Errorf("%.60q is not allowed: %w", value, fix)
}

func readRuntime(s *Setting) error {
	switch runtimes := []string{"docker", "podman", runtimeCluster}; {
	case s.Value == "host":
		return errors.New("no file can choose host, which has no sandbox: give --runtime host to the run that needs it")
	case s.Value == runtimeCluster && s.File.InRepo:
		return errors.New(notForRepo)
	case !slices.Contains(runtimes, s.Value):
		return notAllowed(s.Value, errors.New(adapters.Choices(s.Value, runtimes)))
	}
	return nil
}

func readWith(parse func(string) (string, error)) func(*Setting) error {
	return func(s *Setting) error {
		value, err := parse(s.Value)
		if err != nil {
			return notAllowed(s.Value, err)
		}
		s.Value = value
		return nil
	}
}

func usersOnly(read func(*Setting) error) func(*Setting) error {
	return func(s *Setting) error {
		if s.File.InRepo {
			return errors.New(notForRepo)
		}
		return read(s)
	}
}

func readCommand(s *Setting) error {
	if strings.TrimSpace(s.Value) == "" {
		return errors.New("the command is empty: remove it")
	}
	return nil
}

func readRule(s *Setting) error {
	parsed, err := rule.Parse(s.Value)
	if err == nil {
		s.Value = parsed.String()
	}
	return err
}

func readForward(s *Setting) (err error) {
	if s.forward, err = ParseForward(s.Value); err != nil {
		return notAllowed(s.Value, err)
	}
	if max(s.forward.Port, s.forward.HostPort) > math.MaxUint16 {
		return notAllowed(s.Value, errors.New("a port is from 1 to 65535"))
	}
	host, err := rule.ParseHost(s.forward.Host)
	if err != nil {
		return notAllowed(s.Value, err)
	}
	s.forward.Host = host.String()
	s.Value = fmt.Sprintf("%d:%s", s.forward.Port, s.service())
	return nil
}

// service is where a forward leads.
func (s Setting) service() string {
	return net.JoinHostPort(s.forward.Host, strconv.Itoa(s.forward.HostPort))
}

func readPassed(s *Setting) error {
	s.Name, s.Value = s.Value, ""
	return checkVariable(s)
}

func checkVariable(s *Setting) error {
	if !variableName.MatchString(s.Name) {
		return errors.New("not a variable's name: use letters, digits and _")
	}
	return nil
}
