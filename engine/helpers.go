package engine

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// helperDir holds the program for Linux on arch. The subdirectory is where `go install` puts a cross-compiled one.
func helperDir(dir, arch, program string) string {
	crossCompiled := filepath.Join(dir, "linux_"+arch)
	if _, err := os.Stat(filepath.Join(crossCompiled, program)); err == nil {
		return crossCompiled
	}
	return dir
}

var elfMachines = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "riscv64": elf.EM_RISCV, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390,
}

// findInit returns paddock-init, provided that it can run in any image on that architecture.
func findInit(dir, arch string) (string, error) {
	path := filepath.Join(helperDir(dir, arch, "paddock-init"), "paddock-init")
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
