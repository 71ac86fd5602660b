package doctor

import "strings"

// The fixes for a remote engine are advice and not commands, because doctor cannot see what is installed on that machine.

const there = "On the engine's machine, "

// elsewhere reports whether the engine is remote. It checks the address too, for an engine that could not be reached.
func (e *exam) elsewhere() bool {
	return e.info.Remote || strings.HasPrefix(e.endpoint.Host, "tcp://") || strings.HasPrefix(e.endpoint.Host, "ssh://")
}

func (e *exam) remoteFix() Fix {
	advice := "See what `" + e.endpoint.Runtime + " info` says"
	if e.info.Name == "" {
		return Fix{Advice: advice + ". Check that the engine is running at " + e.endpoint.Host + ", and that it takes your key or certificate."}
	}
	return Fix{Advice: advice + ", and read the engine's log on its machine."}
}

func remoteBootFix(argument string) Fix {
	return Fix{Advice: there + "add " + argument + " to the kernel's command line, and reboot."}
}

func remoteDelegationFix() Fix {
	return Fix{Advice: there + "give its user a systemd session with `loginctl enable-linger`, and set `Delegate=cpu memory pids` for user@.service."}
}

func remoteStorageFix(engine string) Fix {
	if engine == "docker" {
		return Fix{Advice: there + `set "storage-driver" to "overlay2" in daemon.json, and restart Docker. Images are then built again.`}
	}
	return Fix{Advice: there + "run `podman system reset`, which deletes all of its containers, images and volumes, and set `driver = \"overlay\"` in storage.conf."}
}
