package images

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

const byteOrderMark = "\ufeff"

//go:embed harnesses/*.Dockerfile
var harnesses embed.FS

//go:embed harnesses/layer.Dockerfile
var layer []byte

// Source says how an image is built. Exactly one of Base, Dockerfile, Inline and Bundled is set.
type Source struct {
	// Base is an image to start from, and Install the shell commands to run in it, a step each.
	Base    string
	Install []string
	// Dockerfile is an absolute path. The context is its directory.
	Dockerfile string
	// Inline is the text of a Dockerfile that has no context.
	Inline string
	// Bundled names one of paddock's own recipes, which takes the programs it copies from HelperDir.
	Bundled   string
	HelperDir string
}

// Recipe is a Dockerfile and the files it uses, as they were when it was read. It never changes.
type Recipe struct {
	dockerfile string
	plan       *plan
	contextDir string            // set for a Dockerfile on disk
	programs   map[string]string // the paths of paddock's own, by their names in files
	generated  bool              // from a base and its install commands
	bundled    bool
	userBase   string // set by OnBase
	ignore     []string
	files      map[string]entry
}

// NewRecipe reads and hashes a build's inputs. It needs no engine.
func NewRecipe(source Source) (*Recipe, error) {
	forms := slices.DeleteFunc([]string{source.Base, source.Dockerfile, source.Inline, source.Bundled},
		func(form string) bool { return form == "" })
	switch {
	case len(forms) != 1:
		return nil, errors.New("a build needs exactly one of base, dockerfile and dockerfile_inline")
	case source.Base != "":
		return fromBase(source.Base, source.Install)
	case len(source.Install) > 0:
		return nil, errors.New("install goes only with base: write the commands as RUN steps in the Dockerfile")
	case source.Dockerfile != "":
		recipe, err := fromFile(source.Dockerfile)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Dockerfile, err)
		}
		return recipe, nil
	case source.Bundled != "":
		return fromBundle(source.Bundled, source.HelperDir)
	}
	return fromInline(source.Inline)
}

// Dockerfile returns the Dockerfile's text, with LF line ends and no byte-order mark.
func (r *Recipe) Dockerfile() string { return r.dockerfile }

// FromScratch says that the result is built on no image.
func (r *Recipe) FromScratch() bool { return r.plan.base == "" }

// Files maps each context path that the build uses to a digest of its type, mode and content or link target.
func (r *Recipe) Files() map[string]string {
	files := make(map[string]string, len(r.files))
	for name, file := range r.files {
		files[name] = digest.FromString(file.mode.String() + " " + file.content).String()
	}
	return files
}

// Hash returns the SHA-256, in hexadecimal, of the Dockerfile and the files.
func (r *Recipe) Hash() string {
	digester := digest.SHA256.Digester()
	_, _ = fmt.Fprintf(digester.Hash(), "%q\n", r.dockerfile)
	files := r.Files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(digester.Hash(), "%q %s\n", name, files[name])
	}
	return digester.Digest().Encoded()
}

func fromText(text string) (*Recipe, error) {
	if len(text) > maxTextBytes {
		return nil, errors.New("the Dockerfile is larger than 1 MiB: move its contents into files that it copies")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("the Dockerfile is not UTF-8 text: save it as UTF-8")
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
	plan, err := newPlan(text)
	if err != nil {
		return nil, err
	}
	return &Recipe{dockerfile: text, plan: plan, programs: map[string]string{}, files: map[string]entry{}}, nil
}

func fromInline(text string) (*Recipe, error) {
	recipe, err := fromText(text)
	if err != nil {
		return nil, err
	}
	for _, source := range recipe.plan.sources {
		if source != wholeContext {
			return nil, fmt.Errorf("an inline Dockerfile has no context to take %q from: save it beside that file and name it with dockerfile", source)
		}
	}
	return recipe, nil
}

func fromBase(base string, install []string) (*Recipe, error) {
	if _, err := parseRef(base); err != nil {
		return nil, err
	}
	text := bytes.NewBufferString("FROM " + strings.TrimSpace(base) + "\n")
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	for _, command := range install {
		text.WriteString("RUN ")
		if isPlain(command) {
			text.WriteString(command + "\n")
		} else if err := encoder.Encode([]string{"/bin/sh", "-c", strings.ReplaceAll(command, "\r\n", "\n")}); err != nil {
			return nil, err
		}
	}
	recipe, err := fromText(text.String())
	if err != nil {
		return nil, err
	}
	recipe.generated = true
	return recipe, nil
}

// isPlain reports whether a Dockerfile parser would hand the command to the shell as it is, rather
// than find a flag, a JSON array, a here-document, a continuation or another line in it.
func isPlain(command string) bool {
	return command != "" && command == strings.TrimSpace(command) &&
		!strings.ContainsAny(command[:1], "-[#") && !strings.HasSuffix(command, `\`) &&
		!strings.Contains(command, "<<") && !strings.ContainsFunc(command, unicode.IsControl)
}

func fromFile(dockerfile string) (*Recipe, error) {
	if !filepath.IsAbs(dockerfile) {
		return nil, errors.New("the Dockerfile's path must be absolute")
	}
	dir, name := filepath.Split(dockerfile)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("check the Dockerfile's path: %w", err)
	}
	defer root.Close()
	text, err := readText(root, name)
	if err != nil {
		return nil, fmt.Errorf("the Dockerfile must be a readable file inside its own directory: %w", err)
	}
	recipe, err := fromText(string(text))
	if err != nil {
		return nil, err
	}
	recipe.contextDir = dir
	if recipe.ignore, err = readIgnore(root, name); err != nil {
		return nil, err
	}
	if recipe.files, err = scanContext(root, recipe.plan.sources, recipe.ignore); err != nil {
		return nil, err
	}
	return recipe, nil
}

func fromBundle(name, helperDir string) (*Recipe, error) {
	text, err := harnesses.ReadFile("harnesses/" + name + ".Dockerfile")
	if err != nil {
		return nil, fmt.Errorf("paddock has no bundled image named %q", name)
	}
	// A recipe that only fills /opt/harness is put on a base by the part that all of them share.
	if bytes.Contains(text, []byte(" AS harness\n")) {
		text = bytes.Replace(layer, []byte("# HARNESS STAGE\n"), text, 1)
	}
	recipe, err := fromText(string(text))
	if err != nil {
		return nil, err
	}
	recipe.bundled = true
	for _, program := range recipe.plan.sources {
		err := fs.ErrNotExist
		if helperDir != "" {
			err = recipe.addProgram(program, filepath.Join(helperDir, program))
		}
		if err != nil {
			return nil, fmt.Errorf("the %s image needs %s: install it beside paddock, in %s (%w)", name, program, helperDir, err)
		}
	}
	return recipe, nil
}

// addProgram follows links, as which a package manager may have installed it.
func (r *Recipe) addProgram(name, file string) error {
	content, err := hashFile(os.OpenFile, file, io.Discard)
	// The harness runs as another user, whatever umask the program was installed with.
	r.programs[name], r.files[name] = file, entry{mode: 0o755, content: content}
	return err
}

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
	if err := recipe.addProgram(initProgram, initFile); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: install it beside paddock", initFile)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s for its image: %w", initFile, err)
	}
	return recipe, nil
}
