// Package pod is what paddock-init does in a Kubernetes pod besides being init. Each role is
// `paddock-init pod ROLE ...`, and each gives up by itself when the plugin does not come.
//
// The roles meet on abstract unix sockets, which a pod's containers share with the network
// namespace. Each is closed after its one use, before the sandbox's command starts.
package pod

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// Where things are in a pod.
const (
	Program  = "/paddock-init" // in the init image
	StageDir = "/stage"        // in the load container
	OwnPart  = "paddock-pod"   // the part of the stage that is not the spec's
	OwnDir   = "/.paddock-pod" // where the sandbox has that part, read-only
	// SealedFile lies in a directory that the sandbox can neither enter nor change.
	SealedFile = OwnDir + "/" + sealedFile
	// Port is where a holder answers the proof of a network policy.
	Port = 7807

	hostname   = "paddock"
	shimFile   = "shim"
	sealedFile = "sealed/file"
)

// Done is the first byte on the stdout of an exec'd role that has succeeded.
const Done = '\x06'

// Refused is the first byte on the stdout of [Dial] if the network is not as it should be.
const Refused = '\x15'

func command(program, role string, timeout time.Duration, args ...string) []string {
	return append([]string{program, "pod", role, timeout.String()}, args...)
}

// Isolate is the command that removes the pod's network interfaces.
func Isolate() []string { return command(Program, "isolate", 0) }

// Hold is the command that keeps a container running for one [Unpack] or [Relay]. With answer, it accepts on [Port].
func Hold(timeout time.Duration, answer bool) []string {
	if answer {
		return command(Program, "hold", timeout, "answer")
	}
	return command(Program, "hold", timeout)
}

// Unpack is the command that fills [StageDir] from a tar on stdin.
func Unpack(timeout time.Duration) []string { return command(Program, "unpack", timeout) }

// Relay is the command that joins its own stdio to that of the sandbox's command.
func Relay(timeout time.Duration) []string { return command(Program, "relay", timeout) }

// Shim is the command that waits for the relay and then becomes argv. The sandbox should have only these mounts, if any are named.
func Shim(timeout time.Duration, mounts, argv []string) []string {
	return command(OwnDir+"/"+shimFile, "shim", timeout, slices.Concat(mounts, []string{"--"}, argv)...)
}

// Dial is the command that waits until [Port] is open, or shut, at all of these addresses.
func Dial(timeout time.Duration, open bool, addresses []string) []string {
	if open {
		return command(Program, "reach", timeout, addresses...)
	}
	return command(Program, "miss", timeout, addresses...)
}

// Main runs the role in args, which follow `pod`, and returns the status to exit with.
func Main(args []string) int {
	if err := runRole(args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func runRole(args []string) error {
	if len(args) < 2 {
		return errors.New("paddock-init pod is started by paddock, in a Kubernetes pod")
	}
	timeout, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	switch role, rest := args[0], args[2:]; role {
	case "isolate":
		return isolate()
	case "hold":
		return hold(timeout, len(rest) > 0)
	case "unpack":
		return besideHolder(timeout, func() error { return load(timeout) })
	case "relay":
		return besideHolder(timeout, func() error { return relay(timeout) })
	case "shim":
		return shim(timeout, rest)
	case "reach", "miss":
		return dial(timeout, role == "reach", rest)
	}
	return fmt.Errorf("this paddock-init has no role %q: use the init image of this version of paddock", args[0])
}

func writeVerdict(verdict byte) error {
	_, err := os.Stdout.Write([]byte{verdict})
	return err
}
