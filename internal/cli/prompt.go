package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/plugin"
)

const maxContextFileBytes = 16 << 20

func addPromptFlags(flags *pflag.FlagSet, req *plugin.Request) {
	flags.StringVar(&req.Project, "project", "", "say in the prompt what the task is part of, as `TEXT`")
	flags.Func("input", "show a file or directory read-only at /inputs/KEY/, as `KEY=PATH`", func(value string) error {
		key, path, _ := strings.Cut(value, "=")
		if key == "" || path == "" {
			return errors.New("give a key and a path, such as spec=docs/spec.md")
		}
		req.Inputs = append(req.Inputs, plugin.Input{Key: key, Path: path})
		return nil
	})
	flags.Func("context", "add recalled items to the prompt, from the JSON list in `FILE`", func(path string) error {
		items, err := readContext(path)
		req.Context = append(req.Context, items...)
		return err
	})
	flags.Func("context-item-chars", "cut each recalled item to `N` characters (default 600)", countInto(&req.ContextItemChars))
	flags.Func("context-chars", "give the recalled items `N` characters in all (default 12000)", countInto(&req.ContextChars))
	flags.StringVar(&req.Conventions, "conventions", "", "end the prompt with the repository's conventions, from `FILE`")
}

func readContext(path string) (items []plugin.ContextItem, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxContextFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxContextFileBytes {
		return nil, fmt.Errorf("it is over %d MiB: give it with --input instead", maxContextFileBytes>>20)
	} else if !utf8.Valid(data) {
		return nil, errNotUTF8
	}
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(string(data), "\uFEFF")))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&items); err == nil && decoder.More() {
		err = errors.New("there is more after the list")
	}
	if err != nil {
		return nil, fmt.Errorf(`give one JSON list, such as [{"section": "facts", "text": "...", "source": "..."}]: %w`, err)
	}
	return items, nil
}
