package authfiles

import (
	"slices"
	"testing"
)

func TestFind(t *testing.T) {
	for name, test := range map[string]struct {
		env  map[string]string
		want []string
	}{
		"nothing set": {},
		"home only": {
			map[string]string{"HOME": "/h"},
			[]string{"/h/.config/containers/auth.json", "/h/.docker/config.json"},
		},
		"everything set": {
			map[string]string{"HOME": "/h", "REGISTRY_AUTH_FILE": "/a.json", "XDG_RUNTIME_DIR": "/r", "XDG_CONFIG_HOME": "/c", "DOCKER_CONFIG": "/d"},
			[]string{"/a.json", "/r/containers/auth.json", "/c/containers/auth.json", "/d/config.json"},
		},
	} {
		if got := Find(func(key string) string { return test.env[key] }); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
