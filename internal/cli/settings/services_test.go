package settings

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/cli/options"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const twoServices = `
services:
  db: {image: "postgres:17", port: 5432, env: {POSTGRES_PASSWORD: test, A.b: 1.10, EMPTY: ""}, ready: pg_isready}
  cache:
    image: redis
    port: "6379"
    ready_timeout: 90s
    command: [redis-server, --save, "", "it's #1"]
`

func withServices(t *testing.T, file string, args ...string) (request.Request, []string) {
	t.Helper()
	var req request.Request
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags, &req, options.Every)
	check(t, flags.Parse(args))
	outcome, err := Apply(&req, parsed(t, false, ""), parsed(t, true, file), quill())
	check(t, err)
	return req, outcome.Notes
}

func TestAFileAndFlagsGiveTheSameServices(t *testing.T) {
	want := map[string]request.Service{
		"db": {Image: "docker.io/library/postgres:17", Port: 5432, Ready: "pg_isready", Env: map[string]string{"POSTGRES_PASSWORD": "test", "A.b": "1.10", "EMPTY": ""}},
		"cache": {
			Image: "docker.io/library/redis:latest", Port: 6379, ReadyTimeout: request.Duration(90 * time.Second), Command: []string{"redis-server", "--save", "", "it's #1"},
		},
	}
	fromFile, _ := withServices(t, twoServices)
	fromWindows, _ := withServices(t, "\ufeff"+strings.ReplaceAll(twoServices, "\n", "\r\n"))
	fromFlags, _ := withServices(t, "", "--service=db.image=postgres:17", "--service=db.port=5432", "--service=db.ready=pg_isready",
		"--service=db.env.POSTGRES_PASSWORD=test", "--service=db.env.A.b=1.10", "--service=db.env.EMPTY=", "--service=cache.image=redis",
		"--service=cache.port=6379", "--service=cache.ready_timeout=90s", `--service=cache.command=redis-server --save '' "it's #1"`)
	for _, got := range []request.Request{fromFile, fromWindows, fromFlags} {
		if !reflect.DeepEqual(got.Services, want) {
			t.Errorf("got %+v", got.Services)
		}
	}
}

func TestAFlagChangesOneKeyOfAService(t *testing.T) {
	req, _ := withServices(t, twoServices, "--service=db.image=postgres:16")
	assert.Equal(t, req.Services["db"].Image, "docker.io/library/postgres:16")
	assert.Equal(t, req.Services["db"].Port, 5432)

	req, notes := withServices(t, twoServices, "--runtime=host")
	assert.Equal(t, len(req.Services), 0)
	holds(t, strings.Join(notes, "\n"), "no container: services")
}

func TestMistakesInServicesNameTheirLine(t *testing.T) {
	const db = "services:\n  db:\n    image: postgres\n    port: 5432\n"
	for text, want := range map[string]string{
		"services: [db]":                           "f:1: services: expected a mapping",
		"services:\n  db: postgres":                "f:2: services.db: expected a mapping",
		"services:\n  db:":                         "f:2: services.db: it has no image and no port",
		"services:\n  db: {image: a}":              "f:2: services.db: it has no port",
		"services:\n  my_db: {image: a, port: 1}":  "f:2: services.my_db: a service's name has",
		"services:\n  db.image: postgres":          "f:2: services.db.image: a service's name has",
		"services:\n  db: {image: A, port: 1}":     "f:2: services.db.image: \"A\" is not allowed",
		"services:\n  db: {image: a, port: 65536}": "from 1 to 65535",
		"services:\n  db: {image: a, port: '1:1'}": "the one port",
		db + "    ports:\n      - 5432":            `f:5: services.db.ports: unknown key: did you mean "port"?`,
		db + "    environment: {A: b}":             "f:5: services.db.environment: unknown key",
		db + "    env: [A=b]":                      "f:5: services.db.env: expected a mapping",
		db + "    env: {A B: c}":                   "f:5: services.db.env: \"A B\" is not a variable's name",
		db + "    env:\n      A:":                  "f:6: services.db.env.A: it has no value",
		db + "    ready: [CMD, pg_isready]":        "f:5: services.db.ready: expected one value",
		db + "    ready_timeout: 30":               "f:5: services.db.ready_timeout: \"30\" is not allowed: give a duration",
		db + "    command: sh -c 'unclosed":        "f:5: services.db.command",
		db + "    command: []":                     "f:5: services.db.command",
		db + "    command: [[a]]":                  "f:5: services.db.command: expected one value",
	} {
		holds(t, fmt.Sprint((&File{Path: "f", InRepo: true}).parse([]byte(text))), want)
	}
}

func TestEveryKeyOfAServiceIsReviewed(t *testing.T) {
	review := parsed(t, true, twoServices).Review(&File{})
	inside, outside, _ := strings.Cut(review.Text, "\nReaches outside")
	holds(t, inside, "with no network", `db: env.POSTGRES_PASSWORD is "test"`, `db: ready is "pg_isready"`, `cache: port is "6379"`, `cache: command is "redis-server --save ''`)
	holds(t, outside, "pulls docker.io/library/postgres:17 with your registry login")
	for from, to := range map[string]string{"db:": "db2:", ":17": ":16", "5432": "5433", "test": "best", "pg_isready": "true", "90s": "9s", "--save": "--port"} {
		assert.Equal(t, parsed(t, true, strings.Replace(twoServices, from, to, 1)).Review(&File{}).Fingerprint == review.Fingerprint, false, from)
	}
}
