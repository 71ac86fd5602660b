// Package layout says where things are: inside a sandbox, among a run's files, and beside the paddock program.
package layout

import (
	"fmt"
	"net"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/internal/state/runstore"
)

// The paths inside a container.
const (
	Workspace = "/workspace"
	Home      = "/home/agent"
	Tmp       = "/tmp"
	VarTmp    = "/var/tmp"
	Profile   = "/etc/profile.d/zz-paddock.sh"
	Inputs    = "/inputs"
	Init      = "/paddock/init"
	CACerts   = "/paddock/ca.pem"
)

// The services on a container's loopback. A project's own test servers are unlikely to want these ports.
const (
	ProxyAddress  = "127.0.0.1:18642"
	BrokerAddress = "127.0.0.1:18643"
	MCPAddress    = "127.0.0.1:18644"
	DNSAddress    = "127.0.0.1:53"
)

// BlockedName is the file in which a harness says that it cannot go on. It is in /tmp, which is outside the diff and new for each run.
const BlockedName = "paddock-blocked"

// Loopback is the address of a port inside a container.
func Loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// EtcFiles stand in for the image's, which know nothing of this uid and may be missing.
func EtcFiles(uid, gid int) map[string]string {
	// An empty shell means /bin/sh, yet leaves a harness free to prefer bash, which is what models write.
	passwd, group := fmt.Sprintf("agent:x:%d:%d:agent:%s:\n", uid, gid, Home), fmt.Sprintf("agent:x:%d:\n", gid)
	return map[string]string{
		"/etc/passwd":      passwd + "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
		"/etc/group":       group + "root:x:0:\nnogroup:x:65534:\n",
		"/etc/hosts":       "127.0.0.1 localhost paddock\n::1 localhost\n",
		"/etc/resolv.conf": "nameserver 127.0.0.1\n",
	}
}

// View is where the directories are for a process in the sandbox.
type View struct{ Root, Home, Tmp, Inputs string }

// InContainer is the view from any container.
var InContainer = View{Root: Workspace, Home: Home, Tmp: Tmp, Inputs: Inputs}

// BlockedFile is the path of [BlockedName].
func (v View) BlockedFile() string { return path.Join(v.Tmp, BlockedName) }

// Scratch is the directory of a sandbox's files that are removed when it ends: the home, /tmp, the inputs and init.
type Scratch string

// ScratchOf is that of a run's sandbox.
func ScratchOf(run *runstore.Run) Scratch { return Scratch(run.Path("sandbox")) }

// Path is a path in the directory.
func (s Scratch) Path(name string) string { return filepath.Join(string(s), name) }

// Init is the sandbox's own copy of paddock-init.
func (s Scratch) Init() string { return s.Path("init") }

// Ballast is a file of [BallastBytes].
func (s Scratch) Ballast() string { return s.Path("ballast") }

// BallastBytes are freed when a sandbox has ended, so that a result fits on a disk that was filled at one stroke.
const BallastBytes = 1 << 20

// OnHost is the view from this machine, given the checkout.
func (s Scratch) OnHost(root string) View {
	return View{Root: root, Home: s.Home(), Tmp: s.Tmp(), Inputs: s.Path("inputs")}
}

// Home is the private home.
func (s Scratch) Home() string { return s.Path("home") }

// Tmp is the sandbox's /tmp.
func (s Scratch) Tmp() string { return s.Path("tmp") }

// VarTmp is the sandbox's /var/tmp.
func (s Scratch) VarTmp() string { return s.Path("var-tmp") }

// ImageDirs holds the run's copies of the directories that its image makes writable, each at its path inside.
func (s Scratch) ImageDirs() string { return s.Path("image-dirs") }

// InitSuffix is the end of [Scratch.Init] from the run's id on, which is the same however the state directory is mounted.
func (s Scratch) InitSuffix() string {
	return strings.TrimPrefix(s.Init(), filepath.Dir(filepath.Dir(string(s))))
}
