package settings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

// Subject implements [adapters.Gated].
func (f *File) Subject() adapters.Subject {
	return adapters.Subject{
		Name: f.Path, Path: f.Path, Trusted: !f.InRepo || !f.Exists,
		Command: "paddock settings approve --repo " + adapters.ShellQuote(filepath.Dir(f.Path)),
	}
}

// Review describes a repository's file. The user's is there for comparison, and is no part of the fingerprint.
func (f *File) Review(user *File) adapters.Review {
	// Only the order of setup commands means anything, and they have no slot to be sorted by.
	all := slices.Clone(f.Settings)
	slices.SortStableFunc(all, func(a, b Setting) int { return cmp.Compare(a.slot(), b.slot()) })
	hash := sha256.New()
	for _, s := range all {
		_, _ = fmt.Fprintf(hash, "%+q %v\n", []string{s.Key, s.Adapter, s.Name, s.Value}, s.amount)
	}

	var text strings.Builder
	text.WriteString(adapters.Visible("Settings of a repository ("+f.Path+")") + "\n")
	section := func(heading string, describe func(Setting) []string) {
		var lines []string
		for _, s := range all {
			lines = append(lines, describe(s)...)
		}
		if len(lines) == 0 {
			lines = []string{"nothing"}
		}
		text.WriteString("\n" + heading + "\n")
		for _, line := range lines {
			text.WriteString("  " + adapters.Visible(line) + "\n")
		}
	}
	section("Runs in the sandbox, before the harness", only(keySetup, func(s Setting) string {
		return "$ " + strings.TrimSuffix(s.Value, "\n")
	}))
	section("Sets in the sandbox's environment", only(keyEnv, func(s Setting) string { return fmt.Sprintf("%s=%q", s.Name, s.Value) }))
	section("Sets knobs", only(keyAdapters, func(s Setting) string { return fmt.Sprintf("%s: %q is %q", s.Adapter, s.Name, s.Value) }))
	limit := func(s Setting) string {
		if own := user.tighter(s); own != nil {
			return fmt.Sprintf("%s: %s, which RAISES your own %s", s.Name, s.Value, own.Value)
		}
		return s.Name + ": " + s.Value
	}
	section("Sets limits", func(s Setting) []string { return append(only(keyLimits, limit)(s), only(keyKubernetes, limit)(s)...) })
	// Last, so that nothing above can push it off the screen.
	section("Reaches outside the sandbox", outside)
	if slices.ContainsFunc(all, func(s Setting) bool { return s.Key == keySetup || s.Key == keyEnv || s.Key == keyBaseImage }) {
		text.WriteString("\nSetup commands, variables and a base image can make the harness send what it holds to any host that it\n" +
			"may reach. It holds your files, the variables that you pass, and a login or key that is not brokered.\n")
	}
	return adapters.Review{Fingerprint: fmt.Sprintf("settings:sha256:%x", hash.Sum(nil)), Text: text.String()}
}

// only describes the settings of one key. Lines after a value's first go behind a margin.
func only(key string, describe func(Setting) string) func(Setting) []string {
	return func(s Setting) []string {
		if s.Key != key {
			return nil
		}
		return strings.Split(strings.ReplaceAll(describe(s), "\n", "\n| "), "\n")
	}
}

func outside(s Setting) []string {
	var line string
	switch {
	case s.Key == keyRuntime:
		line = "chooses your engine: " + s.Value
	case s.Key == keyBaseImage:
		line = "pulls " + s.Value + " with your registry login, and BUILDS on it with the engine's network and no allowlist"
	case s.Key == keyForward:
		line = fmt.Sprintf("CONNECTS port %d in the sandbox to %s, as YOUR MACHINE reaches it, with nothing inspected", s.forward.Port, s.service())
	case s.Key == keyAllow && isAddress(s.Value):
		line = "allows the ADDRESS " + s.Value + ", even if it is your own machine or on your network"
	case s.Key == keyAllow:
		line = "allows " + s.Value
	case s.Key == keyAdapters && s.Value != "" && (strings.Contains(s.Value, "://") || strings.Contains(strings.ToLower(s.Name), "url")):
		// An adapter may give its broker's knob any name, but the value has to be a URL.
		line = fmt.Sprintf("with %s, SENDS YOUR KEY and prompts to %q (the knob %q)", s.Adapter, s.Value, s.Name)
	default:
		return nil
	}
	return []string{line}
}

func isAddress(text string) bool {
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	host, _ := rule.ParseHost(text)
	_, is := host.Addr()
	return is
}
