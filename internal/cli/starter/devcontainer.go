package starter

import (
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/adapters"
)

const (
	maxCreateCommands = 20
	maxCommandBytes   = 2000
)

// A devContainer is what paddock uses of a devcontainer.json. The zero value stands for none.
type devContainer struct {
	file     string
	image    string
	features []string // the last part of each id, such as node
	commands []command
}

func (r *repository) devContainers() []string {
	return slices.Concat(r.glob(".devcontainer/devcontainer.json"), r.glob(".devcontainer.json"), r.glob(".devcontainer/*/devcontainer.json"))
}

func readDevContainer(r *repository) (d devContainer) {
	files := r.devContainers()
	if len(files) == 0 {
		return d
	}
	d.file = files[0]
	config := gjson.Parse(r.json(d.file))
	if image := config.Get("image"); image.Exists() {
		_, err := reference.ParseDockerRef(image.String())
		if r.notePassedOver("the image in "+d.file, err); err == nil {
			d.image = image.String()
		}
	}
	for id := range config.Get("features").Map() {
		name, _, _ := strings.Cut(strings.ReplaceAll(path.Base(id), "@", ":"), ":")
		d.features = append(d.features, name)
	}
	builds := config.Get("build").Exists() || config.Get("dockerFile").Exists() || config.Get("dockerComposeFile").Exists()
	// Never initializeCommand, which is written for the user's own machine.
	for _, key := range []string{"onCreateCommand", "updateContentCommand", "postCreateCommand"} {
		for _, text := range shellCommands(config.Get(key), true) {
			d.commands = append(d.commands, createCommand(key, text, builds))
		}
	}
	if len(d.commands) > maxCreateCommands {
		d.commands = nil
		r.problems = append(r.problems, d.file+" has too many create commands, so none is used")
	}
	return d
}

// shellCommands reads a command for a shell, a list of arguments or, at the top, an object of either.
func shellCommands(value gjson.Result, top bool) (commands []string) {
	var words []string
	switch {
	case value.Type == gjson.String:
		words = []string{value.Str}
	case value.IsArray():
		for _, argument := range value.Array() {
			words = append(words, adapters.ShellQuote(argument.String()))
		}
	case value.IsObject() && top:
		for _, inner := range value.ForEach {
			commands = append(commands, shellCommands(inner, false)...)
		}
	}
	if text := strings.TrimSpace(strings.Join(words, " ")); text != "" {
		commands = append(commands, strings.ReplaceAll(text, "${containerWorkspaceFolder}", "/workspace"))
	}
	return commands
}

// createCommand keeps as a comment a command that cannot work in a sandbox.
func createCommand(key, text string, builds bool) command {
	c := command{note: "The dev container's " + key, text: text, disabled: true}
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n;&|('\"", r) })
	switch {
	case len(text) > maxCommandBytes || strings.ContainsRune(text, 0):
		c.note, c.text = c.note+" is too long or is not text.", "..."
	case builds:
		c.note += " is for an image that it builds itself."
	case slices.ContainsFunc(words, func(w string) bool { return w == "sudo" || w == "apt" || w == "apt-get" || w == "apk" || w == "dnf" }):
		c.note += " needs root. List what it installs below packages."
	case strings.Contains(text, "${local") || strings.Contains(text, "${container") || strings.Contains(text, "${devcontainer"):
		c.note += " uses a variable that only a dev container has."
	default:
		c.note, c.disabled = c.note+".", false
	}
	return c
}
