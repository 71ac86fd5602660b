# shellcheck shell=bash disable=SC2034,SC2154
# Finds or starts the caller's own engine, as opposed to a private one. Source lib.sh first.
# find_own_engine and start_own_podman set $runtime and $host.

service=

find_own_engine() {
	if [[ -n ${CONTAINER_HOST:-} && -z ${DOCKER_HOST:-} ]]; then
		runtime=podman host=$CONTAINER_HOST
		return
	fi
	runtime=docker
	# Podman's docker shim has no contexts, so it is not taken for Docker.
	host=${DOCKER_HOST:-$(docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null)}
	[[ -n $host ]] && docker version >/dev/null 2>&1
}

# crun, Podman's usual choice, refuses a machine that mixes cgroup v1 and v2.
hybrid_cgroups() { [[ -d /sys/fs/cgroup/unified ]]; }

podman_usable() { have podman && { ! hybrid_cgroups || have runc; }; }

# start_own_podman DIR serves the caller's Podman on a socket in DIR until stop_own_podman.
start_own_podman() {
	local command=(podman) deadline=$((SECONDS + 60))
	podman_usable || die "no engine answers and Podman is not installed; run make test"
	if hybrid_cgroups; then command+=(--runtime runc); fi
	runtime=podman host=unix://$1/podman.sock
	# Rootless Podman's first command forks; after it, the id below is the service's own.
	"${command[@]}" info >/dev/null
	"${command[@]}" system service --time 0 "$host" </dev/null >"$1/podman.log" 2>&1 &
	service=$!
	until [[ -S $1/podman.sock ]]; do
		if ! kill -0 "$service" 2>/dev/null || ((SECONDS > deadline)); then
			cat "$1/podman.log" >&2
			die "Podman's API service did not start"
		fi
		sleep 0.2
	done
}

stop_own_podman() {
	[[ -n $service ]] || return 0
	kill "$service" 2>/dev/null || true
	wait "$service" || true
}
