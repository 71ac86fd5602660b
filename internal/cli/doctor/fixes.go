package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/discover"
)

const logInAgain = "Then log out of every session and in again, or reboot."

// remotely is a fix for a remote engine. It is advice and not commands, because doctor cannot see what is installed on that machine.
func remotely(advice string) Fix { return Fix{Advice: "On the engine's machine, " + advice} }

func commands(lines ...string) Fix { return Fix{Commands: lines} }

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// install returns the command that installs a package, given Debian's name for it.
func install(name string) Fix {
	for _, manager := range []struct{ program, command, uidmap string }{
		{"apt-get", "sudo apt-get install", "uidmap"},
		{"dnf", "sudo dnf install", "shadow-utils"},
		{"pacman", "sudo pacman -S", "shadow"},
		{"zypper", "sudo zypper install", "shadow"},
		{"brew", "brew install", ""},
	} {
		if !onPath(manager.program) {
			continue
		}
		if name == "uidmap" {
			name = cmp.Or(manager.uidmap, name)
		}
		return commands(manager.command + " " + name)
	}
	return Fix{Advice: "Install " + name + "."}
}

func stateFix(dir string) Fix {
	// Only what is already a state directory is safe to take over.
	if info, err := os.Stat(dir); err == nil && filepath.Base(dir) == "paddock" && int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return Fix{[]string{`sudo chown -R "$(id -u):$(id -g)" ` + adapters.ShellQuote(dir)}, "It belongs to another user, as it does after `sudo -E paddock`."}
	}
	return Fix{Advice: "Set PADDOCK_HOME to an empty directory that you can write."}
}

func engineFix(wanted string, absent *discover.NotFound) Fix {
	socket := strings.TrimPrefix(absent.Nearest.Host, "unix://")
	if errors.Is(absent.Why, fs.ErrPermission) {
		if group := admittingGroup(socket); group != "" {
			return Fix{
				[]string{"sudo usermod -aG " + adapters.ShellQuote(group) + ` "$(id -un)"`},
				logInAgain + " Whoever can use a rootful engine is as good as root, so prefer rootless Podman.",
			}
		}
	}
	switch {
	case absent.Named:
		variables := slices.DeleteFunc([]string{"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_CONNECTION", "CONTAINER_HOST"},
			func(name string) bool { return os.Getenv(name) == "" })
		return Fix{[]string{"unset " + strings.Join(variables, " ")}, "paddock then looks in the usual places. To keep this engine, start it instead."}
	case runtime.GOOS != "linux":
		return Fix{Advice: "Start Docker Desktop, or run `podman machine start`."}
	case wanted != "podman" && !errors.Is(absent.Why, fs.ErrPermission) && (onPath("dockerd") || exists("/usr/sbin/dockerd")):
		return commands("sudo systemctl start docker")
	case wanted == "docker":
		return Fix{Advice: "Install Docker, or leave out --runtime to use Podman."}
	}
	return install("podman")
}

// admittingGroup names the group whose members may use a socket, unless that is root's.
func admittingGroup(socket string) string {
	info, err := os.Stat(socket)
	if err != nil || info.Mode()&0o020 == 0 {
		return ""
	}
	group, err := user.LookupGroupId(fmt.Sprint(info.Sys().(*syscall.Stat_t).Gid))
	if err != nil || group.Gid == "0" {
		return ""
	}
	return group.Name
}

// fixByMessage matches Podman's error text, since its API has no codes for these failures.
func (e *exam) fixByMessage(message string) Fix {
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) })
	}
	seeInfo := "See what `" + e.endpoint.Runtime + " info` says"
	switch {
	case e.elsewhere() && e.info.Name == "":
		return Fix{Advice: seeInfo + ". Check that the engine is running at " + e.endpoint.Host + ", and that it takes your key or certificate."}
	case e.elsewhere():
		return Fix{Advice: seeInfo + ", and read the engine's log on its machine."}
	case mentions("newuidmap", "newgidmap") && !onPath("newuidmap"):
		return install("uidmap")
	case mentions("subuid", "subgid", "subids"):
		uids, _ := os.ReadFile("/etc/subuid") // an absent file has no range to avoid
		gids, _ := os.ReadFile("/etc/subgid")
		return commands(
			fmt.Sprintf(`sudo usermod --add-subuids %s --add-subgids %[1]s "$(id -un)"`, freeRange(string(uids)+"\n"+string(gids))),
			"podman system migrate")
	case e.info.Rootless && e.info.CgroupVersion == 2 && mentions("cgroup", "sd-bus", "dbus") && !hasUserBus():
		return sessionFix()
	}
	return Fix{Advice: seeInfo + "."}
}

// freeRange lies above every range in a subuid file: users who share ids can reach each other's containers.
func freeRange(table string) string {
	first := uint64(100000)
	for line := range strings.Lines(table) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 3 {
			start, _ := strconv.ParseUint(fields[1], 10, 32)
			count, _ := strconv.ParseUint(fields[2], 10, 32)
			first = max(first, start+count)
		}
	}
	return fmt.Sprintf("%d-%d", first, first+65535)
}

func hasUserBus() bool { return exists(filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "bus")) }

func sessionFix() Fix {
	return Fix{
		[]string{`sudo loginctl enable-linger "$(id -un)"`, `export XDG_RUNTIME_DIR="/run/user/$(id -u)"`},
		"A login by ssh or at the console has a session, and one by su or sudo may have none. On Debian and Ubuntu it needs the package dbus-user-session.",
	}
}

func limitsFix(engine container.Info, open []string, warnings string) (cause string, fix Fix) {
	switch {
	case len(open) == 1 && strings.Contains(warnings, "swapaccount=1"):
		return "The kernel does not count swap", bootWith(engine, "swapaccount=1")
	case engine.Rootless && engine.CgroupVersion == 1:
		return "A rootless engine cannot set limits on cgroup v1", bootWith(engine, "systemd.unified_cgroup_hierarchy=1")
	case engine.Name == "kubernetes":
		return "The node does not apply them, or the runtime class hides them", Fix{Advice: "Try another --runtime-class or --node-selector."}
	case engine.Rootless && engine.Remote:
		return "systemd does not delegate those controllers to the engine's user",
			remotely("give its user a systemd session with `loginctl enable-linger`, and set `Delegate=cpu memory pids` for user@.service.")
	case engine.Rootless && !hasUserBus():
		return "There is no systemd user session to give the engine a cgroup", sessionFix()
	case engine.Rootless:
		const dir = "/etc/systemd/system/user@.service.d"
		return "systemd does not delegate those controllers to you", Fix{[]string{
			"sudo mkdir -p " + dir,
			`printf '[Service]\nDelegate=cpu memory pids\n' | sudo tee ` + dir + "/delegate.conf",
			"sudo systemctl daemon-reload",
		}, logInAgain}
	}
	return "The kernel lacks those controllers, or the OCI runtime hides them", Fix{
		[]string{engine.Name + " info"}, "That lists what is missing. Look for cgroup_disable in /proc/cmdline, on the engine's machine.",
	}
}

func bootWith(engine container.Info, argument string) Fix {
	if engine.Remote {
		return remotely("add " + argument + " to the kernel's command line, and reboot.")
	}
	const advice = "Then reboot. With another boot loader, add that argument to the kernel's command line."
	if onPath("grubby") {
		return Fix{[]string{"sudo grubby --update-kernel=ALL --args=" + argument}, advice}
	}
	return Fix{[]string{
		`echo 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX ` + argument + `"' | sudo tee -a /etc/default/grub`,
		"sudo update-grub",
	}, advice}
}

func storageFix(engine container.Info) Fix {
	switch {
	case engine.Remote && engine.Name == "docker":
		return remotely(`set "storage-driver" to "overlay2" in daemon.json, and restart Docker. Images are then built again.`)
	case engine.Remote:
		return remotely("run `podman system reset`, which deletes all of its containers, images and volumes, and set `driver = \"overlay\"` in storage.conf.")
	case engine.Name == "docker":
		return Fix{
			[]string{"sudoedit /etc/docker/daemon.json", "sudo systemctl restart docker"},
			`In that file, set "storage-driver" to "overlay2", with "data-root" on ext4 or XFS. Images are then built again.`,
		}
	}
	const advice = "The reset deletes all of this Podman's containers, images and volumes, and asks first. Before Linux 5.13, also install fuse-overlayfs."
	home, _ := os.UserHomeDir()
	sudo, file := "sudo ", "/etc/containers/storage.conf"
	settings := `[storage]\ndriver = "overlay"\nrunroot = "/run/containers/storage"\ngraphroot = "/var/lib/containers/storage"\n`
	if engine.Rootless {
		sudo, file = "", filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "containers/storage.conf")
		settings = `[storage]\ndriver = "overlay"\n`
	}
	file = cmp.Or(os.Getenv("CONTAINERS_STORAGE_CONF"), file)
	steps := []string{sudo + "podman system reset"}
	if text, _ := os.ReadFile(file); strings.Contains(string(text), "[storage]") {
		steps = append(steps, sudo+`sed -i -e '/^\s*driver\s*=/d' -e '/^\s*\[storage\]/a driver = "overlay"' `+adapters.ShellQuote(file))
	} else {
		steps = append(steps, sudo+"mkdir -p "+adapters.ShellQuote(filepath.Dir(file)), `printf '\n`+settings+`' | `+sudo+"tee -a "+adapters.ShellQuote(file))
	}
	return Fix{steps, advice}
}

// elsewhere reports whether the engine is remote. It checks the address too, for an engine that could not be reached.
func (e *exam) elsewhere() bool {
	return e.info.Remote || strings.HasPrefix(e.endpoint.Host, "tcp://") || strings.HasPrefix(e.endpoint.Host, "ssh://")
}
