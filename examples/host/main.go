// Command host runs one task through the plugin and prints its events: host ADAPTER TASK
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"

	"github.com/paddock-run/paddock/plugin"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: host ADAPTER TASK")
	}
	if err := host(plugin.Request{Adapter: os.Args[1], Task: os.Args[2]}); err != nil {
		log.Fatal(err)
	}
}

func host(request plugin.Request) error {
	// Ctrl-C cancels the run, which still ends with a result and a diff.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client, err := plugin.Start(plugin.Options{}) // finds paddock on the PATH
	if err != nil {
		return err
	}
	defer client.Close()
	run, err := client.Run(ctx, request)
	if err != nil {
		return err
	}
	for event, err := range run.Events() {
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(event); err != nil {
			return err
		}
	}
	return nil
}
