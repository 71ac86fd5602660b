package settings

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/internal/cli/options"
)

// services makes a setting of each key of each service, named as the flag names it: db.port, db.env.POSTGRES_DB.
func (p *parser) services(n *yaml.Node, s Setting) {
	for name, service := range p.mapping(n, s.Label()) {
		label, before := join(s.Label(), name.Value), len(p.errs)
		if _, err := options.ParseServiceName(name.Value); err != nil {
			p.failf(name, label, "%v", err)
			continue
		}
		missing := []string{"image", "port"}
		for key, value := range p.mapping(service, label) {
			missing = slices.DeleteFunc(missing, func(required string) bool { return required == key.Value })
			if slices.Contains(options.ServiceKeys, key.Value) {
				p.serviceKey(s, name.Value+"."+key.Value, key.Value, value)
			} else {
				p.failf(key, join(label, key.Value), "unknown key: %s", adapters.Choices(key.Value, options.ServiceKeys))
			}
		}
		if len(missing) > 0 && len(p.errs) == before {
			p.failf(name, label, "it has no %s: a service needs both, as in {image: \"postgres:17\", port: 5432}", strings.Join(missing, " and no "))
		}
	}
}

func (p *parser) serviceKey(s Setting, path, key string, n *yaml.Node) {
	switch label := join(s.Label(), path); {
	case key == "env":
		for variable, value := range p.mapping(n, label) {
			if !variableName.MatchString(variable.Value) {
				p.failf(variable, label, "%.60q is not a variable's name: use letters, digits and _", variable.Value)
				continue
			}
			p.add(s, path+"."+variable.Value, value)
		}
	case key == "command" && n.Kind == yaml.SequenceNode && !slices.ContainsFunc(n.Content, func(word *yaml.Node) bool { return word.Kind != yaml.ScalarNode }):
		var words []string
		for _, word := range n.Content {
			words = append(words, word.Value)
		}
		p.add(s, path, &yaml.Node{Kind: yaml.ScalarNode, Value: options.JoinWords(words), Line: n.Line})
	default:
		p.add(s, path, n)
	}
}

// service is the name of the service that a setting is a key of.
func (s Setting) service() string { return strings.SplitN(s.Name, ".", 2)[0] }

func describeService(s Setting) string {
	return fmt.Sprintf("%s: %s is %q", s.service(), strings.TrimPrefix(s.Name, s.service()+"."), s.Value)
}
