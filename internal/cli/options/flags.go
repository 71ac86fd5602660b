package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/engine/request"
)

// AddFlags gives a command a flag for each option that wanted accepts. The flags write to r.
func AddFlags(flags *pflag.FlagSet, r *request.Request, wanted func(Option) bool) {
	flags.SortFlags = false
	for _, o := range All(r) {
		if flags.Lookup(o.Flag) != nil || !wanted(o) { // two keys may share a flag
			continue
		}
		if field, isSwitch := o.field.(*bool); isSwitch {
			flags.BoolVar(field, o.Flag, false, o.Help)
		} else {
			flags.Var(&flagValue{option: o}, o.Flag, o.Help)
		}
	}
}

// Every accepts any option, for [AddFlags].
func Every(Option) bool { return true }

// Named accepts the options that have these flags, for [AddFlags].
func Named(flags ...string) func(Option) bool {
	return func(o Option) bool { return slices.Contains(flags, o.Flag) }
}

// flagValue is an option as a [pflag.Value].
type flagValue struct {
	option Option
	typed  []string
}

func (v *flagValue) Set(text string) error {
	v.typed = append(v.typed, text)
	return v.option.set(text, false)
}

func (v *flagValue) String() string { return strings.Join(v.option.Given(), ",") }

func (*flagValue) Type() string { return "string" }

// Choices returns the values that a flag takes, if they can be listed. A command that takes only some of an
// option's values names just those in its help.
func Choices(flag *pflag.Flag) []string {
	v, ok := flag.Value.(*flagValue)
	if !ok {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.option.Choices), func(choice string) bool { return !strings.Contains(flag.Usage, choice) })
}

// CheckFlags refuses a flag that would otherwise be ignored. runtime is the one that flags and settings chose.
func CheckFlags(flags *pflag.FlagSet, runtime string) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		switch v, ok := flag.Value.(*flagValue); {
		case !ok || err != nil:
		case v.option.Is(Cluster) && runtime != Kubernetes: // the run may have been meant for gVisor, and must not start here
			err = fmt.Errorf("--%s is for a cluster: add --runtime kubernetes, or leave it out", flag.Name)
		case flag.Name == "config" && flags.Changed("model") && slices.ContainsFunc(v.typed, func(pair string) bool { return strings.HasPrefix(pair, "model=") }):
			err = errors.New("--model and --config model= set the same knob: leave one out")
		}
	})
	return err
}
