package main

import (
	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/plugin"
)

func addPromptFlags(*pflag.FlagSet, *plugin.Request) {}
