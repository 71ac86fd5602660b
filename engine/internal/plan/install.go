package plan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/netpolicy"
)

const maxInstallKeys = 100

// Install is the step that fetches a project's dependencies, in a sandbox of its own.
type Install struct {
	request.Install
	// Sandbox and Network are the run's, less all that is for the harness or that a harness could have written.
	Sandbox Sandbox
	Network Network
}

func (d *draft) planInstall() error {
	if slices.Contains(d.req.Allow, netpolicy.RulePublic) {
		d.warn("--allow public names a host that is called public. Only --install-allow takes it for any public host")
	}
	step := d.req.Install
	if len(step.Run) == 0 {
		return nil
	} else if d.Sandbox.OnHost {
		return errors.New("--install needs a container: leave it out, or leave out --runtime host")
	}
	if err := errors.Join(checkScripts("an --install", step.Run), checkKeyPatterns(step.Key)); err != nil {
		return err
	}
	options := *d.req
	options.Env, options.Inputs, options.MCPServers = d.envWithoutCredentials(), nil, nil
	d.Install = &Install{Install: step, Sandbox: d.Sandbox, Network: Network{Options: &options, Rules: d.Network.Rules}}
	sb, rules := &d.Install.Sandbox, &d.Install.Network.Rules
	requested := sb.Mounts[len(d.Task.Adapter.Spec.Sandbox.Mounts):] // the adapter's come first, and may hold its login
	sb.Options, sb.Mounts = &options, slices.DeleteFunc(slices.Clone(requested), func(m container.Mount) bool { return !m.ReadOnly })

	named := slices.DeleteFunc(slices.Clone(step.Allow), func(rule string) bool { return rule == netpolicy.RulePublic })
	rules.Allow, rules.Public = slices.Concat(named, d.req.Allow), len(named) < len(step.Allow)
	var err error
	if d.Install.Network, err = d.Install.Network.Allowing(nil); err != nil {
		return fmt.Errorf("--install-allow: %w", err)
	}
	return nil
}

func checkKeyPatterns(patterns []string) error {
	if len(patterns) > maxInstallKeys {
		return fmt.Errorf("there are more than %d --install-key patterns: join some with * or **", maxInstallKeys)
	}
	for _, pattern := range patterns {
		clean := path.Clean(strings.TrimSpace(pattern))
		matcher, err := patternmatcher.New([]string{pattern})
		if err == nil {
			_, err = matcher.MatchesOrParentMatches("file") // which compiles it
		}
		if err != nil || clean == "." || path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") {
			return fmt.Errorf("--install-key %.200q is not a pattern of files in the repository: write one such as go.sum or **/package.json", pattern)
		}
	}
	return nil
}

// envWithoutCredentials is the request's variables, less any that holds a credential for a model or the broker's token.
func (d *draft) envWithoutCredentials() map[string]string {
	env := maps.Clone(d.req.Env)
	for mode := range d.Task.Adapter.Spec.Auth.Modes {
		for _, name := range d.Task.Adapter.CredentialEnv(mode) {
			delete(env, name)
		}
	}
	maps.DeleteFunc(env, func(_, value string) bool { return d.Task.Credential.IsIn(value, d.secrets) })
	return env
}

// Allowing returns the network with more rules.
func (n Network) Allowing(rules []string) (_ Network, err error) {
	n.Rules.Allow = slices.Concat(n.Rules.Allow, rules)
	n.Policy, err = netpolicy.NewPolicy(n.Rules)
	return n, err
}
