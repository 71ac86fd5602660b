package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock-run/paddock/plugin"
)

const pricesExample = `write US dollars for a million tokens, as in {"MODEL": {"input": 3, "cached": 0.3, "cache_write": 3.75, "output": 15}}`

// readPrices checks the file's shape. The plugin checks the numbers, for every caller.
func readPrices(path string, into *map[string]plugin.Price) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	var entries map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &entries) != nil || len(entries) == 0 {
		return errors.New("not a JSON object of models: " + pricesExample)
	}
	if *into == nil {
		*into = map[string]plugin.Price{}
	}
	for _, model := range slices.Sorted(maps.Keys(entries)) {
		if (*into)[model], err = parsePrice(entries[model]); err != nil {
			return fmt.Errorf("the price of %q: %w: %s", model, err, pricesExample)
		}
	}
	return nil
}

func parsePrice(entry []byte) (price plugin.Price, err error) {
	decoder := json.NewDecoder(bytes.NewReader(entry))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&price); err != nil {
		return price, err
	}
	var given struct{ Input, Output *float64 }
	if json.Unmarshal(entry, &given) != nil || given.Input == nil || given.Output == nil {
		return price, errors.New("input or output is missing")
	}
	return price, nil
}
