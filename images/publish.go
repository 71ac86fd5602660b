package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/distribution/reference"
)

const initProgram = "paddock-init"

// Published returns REGISTRY/NAME:HASH-ARCH, the name under which a cluster finds the recipe's image. It needs no engine.
// A registry is HOST[:PORT][/PATH]. The architecture keeps a push from a laptop from replacing the nodes' image.
func Published(registry, name, arch string, recipe *Recipe) (string, error) {
	prefix := strings.TrimRight(strings.TrimSpace(registry), "/")
	host, _, _ := strings.Cut(prefix, "/")
	named, err := reference.ParseNormalizedNamed(prefix + "/" + repository(name) + ":" + recipe.Hash() + "-" + arch)
	// A first word that is no host would send the image to someone's account on Docker Hub.
	if err != nil || !strings.ContainsAny(host, ".:") {
		return "", fmt.Errorf("%.300q is not a registry: write HOST[:PORT][/PATH] in lower case and with no scheme, such as ghcr.io/acme", registry)
	}
	return named.String(), nil
}

// repository names an adapter's image. An id may end in a hyphen, and an image's name may not.
func repository(id string) string { return strings.TrimRight(id, "-") }

// InitRecipe returns the recipe of an image that has only the program, at /paddock-init.
func InitRecipe(initFile string) (*Recipe, error) {
	recipe, err := fromText("FROM scratch\nCOPY " + initProgram + " /" + initProgram + "\n")
	if err != nil {
		return nil, err
	}
	recipe.programs = programAt(initFile)
	content, err := hashFile(recipe.programs, initProgram, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: install it beside paddock", initFile)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s for its image: %w", initFile, err)
	}
	recipe.files[initProgram] = entry{mode: 0o755, content: content}
	return recipe, nil
}

// programAt opens one file under any name, so that the hash does not depend on how it was installed.
type programAt string

func (file programAt) OpenFile(_ string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(string(file), flag, perm)
}
