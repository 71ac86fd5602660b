package images

import (
	"os"
	"path/filepath"
	"testing"
)

func initRecipe(t *testing.T, name, content string) *Recipe {
	file := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(file, []byte(content), 0o700))
	recipe, err := InitRecipe(file)
	check(t, err)
	return recipe
}

func TestInitRecipeGoesByContentAlone(t *testing.T) {
	hash := initRecipe(t, "paddock-init", "one").Hash()
	if initRecipe(t, "paddock-init-linux-arm64", "one").Hash() != hash || initRecipe(t, "paddock-init", "two").Hash() == hash {
		t.Error("the hash follows the file's name, or not its content")
	}
	_, err := InitRecipe(filepath.Join(t.TempDir(), "absent"))
	wantError(t, err, "install it beside paddock")
}

func TestPublished(t *testing.T) {
	recipe := initRecipe(t, "paddock-init", "")
	for registry, want := range map[string]string{"ghcr.io/acme/": "ghcr.io/acme/agent:", "localhost:5000": "localhost:5000/agent:", "docker.io/acme": "docker.io/acme/agent:"} {
		if got, err := Published(registry, "agent-", "arm64", recipe); err != nil || got != want+recipe.Hash()+"-arm64" {
			t.Errorf("%s: got %q, %v", registry, got, err)
		}
	}
	for _, registry := range []string{"", "acme", "acme/team", "localhost", "https://ghcr.io", "ghcr.io/Acme", "ghcr.io/acme:1"} {
		_, err := Published(registry, "agent", "arm64", recipe)
		wantError(t, err, "is not a registry")
	}
}
