package options

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
)

var (
	// ServiceKeys are those that a service may have.
	ServiceKeys = []string{"image", "port", "env", "ready", "ready_timeout", "command"}
	// ParseServiceName refuses what the plugin would, where a line can still be named.
	ParseServiceName = matching(`[a-z][a-z0-9-]{0,29}`, "a service's name has up to 30 lower-case letters, digits and dashes, and starts with a letter")
)

// services takes one key of one service at a time, as NAME.KEY=VALUE, so that a flag can change one key of a file's service.
func services(field *map[string]request.Service) Value {
	set := func(text string) (canonical string, err error) {
		path, value, hasValue := strings.Cut(text, "=")
		name, key, hasKey := strings.Cut(path, ".")
		if !hasValue || !hasKey {
			return "", errors.New("give NAME.KEY=VALUE, as in --service db.image=postgres:17 --service db.port=5432")
		}
		if _, err := ParseServiceName(name); err != nil {
			return "", err
		}
		service := (*field)[name]
		if err := setServiceKey(&service, key, value); err != nil {
			return "", err
		}
		put(field, name, service)
		return path + "=" + serviceValues(service)[key], nil
	}
	return Value{
		Shape: Mapping, Separator: "=", field: field, entry: before("="),
		set:       func(text string, _ bool) error { _, err := set(text); return err },
		canonical: func(text, _ string) (string, error) { return set(text) },
		Given: func() (given []string) {
			for name, service := range *field {
				for key, value := range serviceValues(service) {
					given = append(given, name+"."+key+"="+value)
				}
			}
			slices.Sort(given)
			return given
		},
	}
}

func setServiceKey(s *request.Service, key, value string) (err error) {
	if variable, ok := strings.CutPrefix(key, "env."); ok {
		return SetPair(&s.Env, variable+"="+value, "=")
	}
	switch key {
	case "image":
		s.Image, err = parseImage(value)
	case "port":
		if s.Port, err = ParseCount[int](value); err != nil || s.Port > math.MaxUint16 {
			err = errors.New("give the one port on which the server listens, from 1 to 65535")
		}
	case "env":
		err = errors.New("give each variable by its name, as env.NAME")
	case "ready":
		if s.Ready = value; strings.TrimSpace(value) == "" {
			err = errors.New("give a shell command, or true to wait only for the port")
		}
	case "ready_timeout":
		s.ReadyTimeout, err = parseDuration(value)
	case "command":
		if s.Command, err = shlex.Split(value); err != nil || len(s.Command) == 0 {
			err = errors.New("give a program's words as a shell would read them, with every quote closed")
		}
	default:
		err = fmt.Errorf("unknown key: %s", adapters.Choices(key, ServiceKeys))
	}
	return err
}

// serviceValues has the keys that are set, each in its one spelling.
func serviceValues(s request.Service) map[string]string {
	values := map[string]string{"image": s.Image, "ready": s.Ready, "command": JoinWords(s.Command)}
	if s.Port != 0 {
		values["port"] = strconv.Itoa(s.Port)
	}
	if s.ReadyTimeout != 0 {
		values["ready_timeout"] = duration.format(s.ReadyTimeout)
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	for name, value := range s.Env {
		values["env."+name] = value
	}
	return values
}

// JoinWords spells a command so that it is read back as the same words.
func JoinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = adapters.ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}
