package secret

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestInEnvFile(t *testing.T) {
	const file = "\ufeffAPI_KEY=first-1\nexport TOKEN = second#2 # note\nSECRET=\"third 3\" # note\nPRIVATE_KEY='fourth\n4'\n" +
		"# OLD_KEY=comment-1\nPORT=8080\nDB_PASSWORD=postgres\nEMPTY_KEY=\nURL=postgres://app:fifth-5@db/app\nLAST_KEY=sixth-6"
	for _, end := range []string{"\n", "\r\n"} {
		dir := t.TempDir()
		for _, name := range []string{".env.local", "notes.txt"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(file, "\n", end)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		got := slices.Compact(InEnvFile(dir, ".env.local"))
		for _, want := range []string{"first-1", "second#2", "third 3", "fourth" + end + "4", "fifth-5", "sixth-6"} {
			if !slices.Contains(got, want) {
				t.Errorf("%q lacks %q", got, want)
			}
		}
		if slices.ContainsFunc(got, func(s string) bool { return s == "" || s == "postgres" || s == "8080" || s == "comment-1" }) || InEnvFile(dir, "notes.txt") != nil {
			t.Errorf("too much in %q", got)
		}
	}
}
