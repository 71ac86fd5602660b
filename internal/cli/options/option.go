// Package options describes everything that a run can be told, in one table. The flags, the keys of the settings
// files, the help, the dry run and the reference are all made from it. Start with [Groups].
//
// To add an option, add a field to [request.Request] and a row to the table.
package options

import (
	"reflect"
	"slices"

	"github.com/paddock-run/paddock/engine/request"
)

// A Group is the options below one heading of the help.
type Group struct {
	Title   string
	Options []Option
}

// An Option is one row of the table. It reads and writes one field of the request that the table was made for.
type Option struct {
	Flag string
	// Key is the option's path in a settings file, or empty if it is only a flag. ID stands for an adapter's id.
	Key string
	Value
	Traits Trait
	// Help has the value's placeholder in backquotes.
	Help string
}

// A Trait is a rule that applies to an option.
type Trait uint

const (
	// Repo lets a repository's file set the option, once the user has approved the file. Never give it to an option
	// that names a path or a variable of the host, runs a program there, or loosens the sandbox unseen.
	Repo Trait = 1 << iota
	// Limit marks a number that bounds a run. The user is told when a setting raises it.
	Limit
	// Container marks an option whose setting is left out under --runtime host.
	Container
	// Cluster marks an option that applies only under --runtime kubernetes.
	Cluster
	// Checkout marks an option that applies only to a new checkout, and so not with --workdir or --resume.
	Checkout
	// Planned keeps an option out of the dry run's list, because the plugin's own description shows it. The plugin
	// knows which values are secrets, and what a cluster's defaults are.
	Planned
)

// Is reports whether the option has the trait.
func (o Option) Is(trait Trait) bool { return o.Traits&trait != 0 }

// All returns the options of every group, in the order of the help.
func All(r *request.Request) (all []Option) {
	for _, group := range Groups(r) {
		all = append(all, group.Options...)
	}
	return all
}

// Entry returns the part of a value by which it replaces another, such as a variable's name or a mount's target.
// It returns false for an option whose values all apply.
func (o Option) Entry(text string) (entry string, replaces bool) {
	if o.entry == nil {
		return "", false
	}
	return o.entry(text), true
}

// SetDefault gives the option a value from a settings file, unless the request has one that replaces it.
func (o Option) SetDefault(text string) (used bool, err error) {
	if o.entry != nil && slices.ContainsFunc(o.Given(), func(given string) bool { return o.entry(given) == o.entry(text) }) {
		return false, nil
	}
	return true, o.set(text, true)
}

// Canonical checks a value from a settings file in dir, and returns its one spelling, with any path made absolute.
// It may write to the option's request.
func (o Option) Canonical(text, dir string) (string, error) { return o.canonical(text, dir) }

// Amount returns the number that a [Limit] holds.
func (o Option) Amount() float64 {
	return reflect.ValueOf(o.field).Elem().Convert(reflect.TypeFor[float64]()).Float()
}
