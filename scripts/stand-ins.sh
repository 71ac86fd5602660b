# shellcheck shell=bash disable=SC2154
# Makes, keeps and loads stand-ins for images that the test engines cannot pull. Source lib.sh first.
# The caller sets $cache to a directory of its own, and $release to a release of Debian.

lock_cache() {
	mkdir -p "$cache"
	exec 8>"$cache/lock"
	flock 8
}

make_minimal() {
	debootstrap --variant=minbase "$release" "$1"
	rm -rf "$1"/var/cache/apt/{archives/*.deb,*.bin} "$1"/var/lib/apt/lists/* "$1"/usr/share/{doc,info,locale,man}/*
	find "$1/dev" -mindepth 1 -delete # a rootless engine cannot unpack device nodes
}

# archive NAME[.VARIANT] INPUT... prints the path of a tar file of what make_NAME puts in an empty directory.
# It is made again when that function or an input has changed.
archive() {
	local name=$1 make=make_${1%%.*} root=$cache/root file
	file=$cache/$name-$({ declare -f "$make"; echo "$@"; } | sha256sum | cut -c 1-12).tar
	if [[ ! -f $file ]]; then
		say "making $name"
		rm -rf --one-file-system "$root" "$cache/$name"-*.tar
		mkdir "$root"
		log=$cache/$name.log
		trap 'tail -n 20 "$log" >&2' EXIT
		("$make" "$root") </dev/null >"$log" 2>&1
		trap - EXIT
		tar --numeric-owner --one-file-system -cf "$cache/partial" -C "$root" .
		mv "$cache/partial" "$file"
		rm -rf --one-file-system "$root"
	fi
	echo "$file"
}

image_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# load ENGINE FILE REF [INSTRUCTION...] imports the file, with those lines of a Dockerfile as its configuration.
load() {
	local cli=("$repo/scripts/engines" cli "$1") label=${2##*/} lines=("${@:4}") loaded
	if (($# > 3)); then label+=-$(cksum <<<"${lines[*]}" | cut -d ' ' -f 1); fi
	loaded=$("${cli[@]}" image inspect --format '{{index .Config.Labels "stand-in"}}' "$3" 2>/dev/null) || true
	[[ $loaded != "$label" ]] || return 0
	say "loading $3 into $1"
	[[ ${lines[*]} == *"ENV PATH="* ]] || lines+=("ENV PATH=$image_path")
	lines=("LABEL stand-in=$label" 'CMD ["/bin/bash"]' "${lines[@]}")
	"${cli[@]}" import "${lines[@]/#/--change=}" "$2" "$3" >/dev/null
}

# download_debs ROOT DIR PACKAGE... saves in DIR those packages of $release, and all that they need and ROOT lacks.
# The machine's apt does it, with lists of its own, since the machine may run another release.
download_debs() {
	local lists=$cache/apt apt
	apt=(apt-get -o APT::Sandbox::User=root -o "Dir::Etc::sourcelist=$lists/sources.list" -o Dir::Etc::sourceparts=-
		-o "Dir::State::lists=$lists/lists" -o "Dir::Cache=$lists" -o "Dir::State::status=$1/var/lib/dpkg/status")
	mkdir -p "$lists/lists/partial" "$2/partial"
	tar -xOf "$minimal" ./etc/apt/sources.list | sed "s|^deb |&[signed-by=$1/usr/share/keyrings/debian-archive-keyring.gpg] |" >"$lists/sources.list"
	"${apt[@]}" update
	"${apt[@]}" install -y --download-only --no-install-recommends -o "Dir::Cache::archives=$2" "${@:3}"
	rm -r "$2"/{partial,lock}
}
