package main

import (
	"encoding/json"

	"github.com/paddock-run/paddock/plugin"
)

func readPrices(path string, into *map[string]plugin.Price) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), into)
}
