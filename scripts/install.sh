# shellcheck shell=bash
# Installs missing programs from the distribution. Source lib.sh first.

have_static_busybox() { have busybox-static || { have busybox && ! ldd "$(command -v busybox)" >/dev/null 2>&1; }; }

# package_names MANAGER NEED
package_names() {
	case $1:$2 in
	apt-get:podman) echo podman runc uidmap slirp4netns fuse-overlayfs ;;
	*:podman) echo podman runc ;;
	apt-get:busybox | zypper:busybox) echo busybox-static ;;
	apt-get:gcc) echo gcc libc6-dev ;;
	dnf:ip) echo iproute ;;
	*:ip) echo iproute2 ;;
	*) echo "$2" ;;
	esac
}

# install_packages NEED... asks first, unless the caller is root.
install_packages() {
	local manager need reply packages=() command=() sudo=(env)
	for manager in apt-get dnf pacman zypper none; do
		if have "$manager"; then break; fi
	done
	for need; do
		read -ra reply <<<"$(package_names "$manager" "$need")"
		packages+=("${reply[@]}")
	done
	case $manager in
	apt-get) command=(apt-get install -y --no-install-recommends) ;;
	dnf) command=(dnf install -y) ;;
	pacman) command=(pacman -S --needed --noconfirm) ;;
	zypper) command=(zypper --non-interactive install) ;;
	none) die "found none of apt-get, dnf, pacman and zypper; install these and try again: $*" ;;
	esac
	command+=("${packages[@]}")

	if ((EUID != 0)); then
		[[ -t 0 ]] || die "there is no terminal to ask on; run this and try again: sudo ${command[*]}"
		read -rp "Run 'sudo ${command[*]}'? [y/N] " reply || reply=(no)
		[[ ${reply[0]} == [yY]* ]] || die "nothing was installed"
		sudo=(sudo env)
	fi
	if [[ $manager == apt-get ]]; then
		# One broken third-party source must not stop an install from the others.
		"${sudo[@]}" apt-get update || say "some package lists were not updated"
	fi
	"${sudo[@]}" DEBIAN_FRONTEND=noninteractive "${command[@]}"
}
