package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/paddock-run/paddock/internal/cli/settings"
	"github.com/paddock-run/paddock/plugin"
)

// pairInto does not split at commas, as pflag's own maps do.
func pairInto(into *map[string]string, separator string) func(string) error {
	return func(pair string) error {
		key, value, ok := strings.Cut(pair, separator)
		if !ok || key == "" {
			return fmt.Errorf("give a name and a value with %q between them", separator)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = value
		return nil
	}
}

func parseInto[T any](into *T, parse func(string) (T, error)) func(string) error {
	return func(value string) (err error) {
		*into, err = parse(value)
		return err
	}
}

func amountInto(into *float64) func(string) error { return parseInto(into, settings.ParseAmount) }

func countInto[N int | int64](into *N) func(string) error {
	return parseInto(into, settings.ParseCount[N])
}

func durationInto(into *plugin.Duration) func(string) error {
	return parseInto(into, settings.ParseDuration)
}

func sizeInto(into *int64) func(string) error { return parseInto(into, settings.ParseSize) }

// parseMount reads from the right, so that a source may hold colons.
func parseMount(value string) (plugin.Mount, error) {
	value, writable := strings.CutSuffix(value, ":rw")
	if !writable {
		value = strings.TrimSuffix(value, ":ro")
	}
	split := strings.LastIndex(value, ":/")
	if split <= 0 || strings.Contains(value[split+1:], ":") {
		return plugin.Mount{}, errors.New("give SRC:DST, SRC:DST:ro or SRC:DST:rw, where DST starts with /")
	}
	return plugin.Mount{Source: value[:split], Target: value[split+1:], Writable: writable}, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimPrefix(string(data), "\uFEFF"), err
}
