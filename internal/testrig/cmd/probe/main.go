// Command probe is PID 1 in the containers of the conformance suite. It is static, so it runs in any image.
//
//	probe cat              copy stdin to stdout
//	probe exit CODE TEXT   write TEXT to stderr, and exit
//	probe hog              touch 1 GiB of memory
//	probe serve            answer each JSON request on stdin, ["operation", "argument"], on stdout
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

func main() {
	if err := run(append(os.Args[1:], "", "", "")); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch args[0] {
	case "cat":
		// Hiding the files' types keeps io.Copy from splicing, which holds a pipe's lock while it waits.
		_, err := io.Copy(struct{ io.Writer }{os.Stdout}, struct{ io.Reader }{os.Stdin})
		return err
	case "exit":
		code, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		fmt.Fprint(os.Stderr, args[2])
		os.Exit(code)
	case "hog":
		_, err := fmt.Println(bytes.Count(bytes.Repeat([]byte{1}, 1<<30), []byte{1}))
		return err
	case "serve":
		return serve()
	}
	return fmt.Errorf("unknown mode %q", args[0])
}

func serve() error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request [2]string
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var reply struct{ Text, Error string }
		var err error
		if reply.Text, err = answer(request[0], request[1]); err != nil {
			reply.Error = err.Error()
		}
		if err := out.Encode(reply); err != nil {
			return err
		}
	}
}

func answer(operation, argument string) (string, error) {
	switch operation {
	case "read":
		data, err := os.ReadFile(argument)
		return string(data), err
	case "readlink":
		return os.Readlink(argument)
	case "write":
		return "", os.WriteFile(argument, []byte("from inside"), 0o644)
	case "size":
		var fs syscall.Statfs_t
		err := syscall.Statfs(argument, &fs)
		return fmt.Sprint(fs.Blocks * uint64(fs.Bsize)), err
	case "install": // copies this program to a path, and runs it there
		self, err := os.ReadFile("/proc/self/exe")
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(argument, self, 0o755); err != nil {
			return "", err
		}
		return "", exec.Command(argument, "exit", "0").Run()
	case "loopback": // listens on a port of 127.0.0.1, and connects to it
		listener, err := net.Listen("tcp", "127.0.0.1:"+argument)
		if err != nil {
			return "", err
		}
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return "", err
		}
		return "", conn.Close()
	case "interfaces": // those that are up
		interfaces, err := net.Interfaces()
		var names []string
		for _, i := range interfaces {
			if i.Flags&net.FlagUp != 0 {
				names = append(names, i.Name)
			}
		}
		return strings.Join(names, " "), err
	}
	return "", fmt.Errorf("unknown operation %q", operation)
}
