package layout

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Helpers is the directory of the programs that run inside a container: paddock-init and paddock-echo.
type Helpers string

// Dir holds the program for Linux on arch. The subdirectory is where `go install` puts a cross-compiled one.
func (h Helpers) Dir(arch, program string) string {
	crossCompiled := filepath.Join(string(h), "linux_"+arch)
	if _, err := os.Stat(filepath.Join(crossCompiled, program)); err == nil {
		return crossCompiled
	}
	return string(h)
}

var elfMachines = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "riscv64": elf.EM_RISCV, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390,
}

// Init returns paddock-init, provided that it can run in any image on that architecture.
func (h Helpers) Init(arch string) (string, error) {
	path := filepath.Join(h.Dir(arch, "paddock-init"), "paddock-init")
	refuse := func(problem string) (string, error) {
		return "", fmt.Errorf("%s %s: keep the one that came with paddock beside it, or build it with `CGO_ENABLED=0 GOOS=linux GOARCH=%s go build ./cmd/paddock-init`", path, problem, arch)
	}
	file, err := elf.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse("is missing")
	case errors.Is(err, fs.ErrPermission):
		return refuse("cannot be read")
	case err != nil:
		return refuse("is not a Linux program")
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
		return refuse("is linked dynamically, and an image need not have its C library")
	}
	if want, known := elfMachines[arch]; known && file.Machine != want {
		return refuse("is not built for " + arch + ", the architecture that the sandbox runs on")
	}
	return path, nil
}

// Check says what is wrong with the programs for that architecture.
func (h Helpers) Check(arch string) error {
	_, initErr := h.Init(arch)
	echo := filepath.Join(h.Dir(arch, "paddock-echo"), "paddock-echo")
	if _, err := os.Stat(echo); err != nil {
		return errors.Join(initErr, fmt.Errorf("%s is missing: keep the one that came with paddock beside it", echo))
	}
	return initErr
}
