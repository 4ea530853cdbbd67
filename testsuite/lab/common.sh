# shellcheck shell=bash
# Shared by run-boot and the stages that fill its cache.  LAB is this directory.

PATH=$PATH:/usr/sbin:/sbin
# The lab boots the Xen that the package was built for.
XEN_VERSION=$(pkg-config --modversion xencontrol 2>/dev/null | cut -d. -f1,2) || :
export XEN_VERSION
export LAB_CACHE=${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/oprofile-xen-lab}

die() {
	echo "xen-lab: $*" >&2
	exit 125
}

# cached STAGE INPUTS [ARGUMENT...]: prints the directory that stages/STAGE makes, making it if
# need be.  Its name is a hash of the stage, its arguments and the text INPUTS, and it never
# changes afterwards, so any number of boots can use it at once.
cached() {
	local stage=$1 inputs=$2 dir
	shift 2
	dir=$LAB_CACHE/$stage-$({ cat "$LAB/stages/$stage"; echo "$inputs" "$@"; } | sha256sum | cut -c-16)
	mkdir -p "$LAB_CACHE"
	(
		flock 9
		[ ! -d "$dir" ] || exit 0
		rm -rf "$dir.new" && mkdir "$dir.new" && cd "$dir.new" &&
			"$LAB/stages/$stage" "$@" >&2 9>&- && mv "$dir.new" "$dir"
	) 9>"$dir.lock" || die "cannot prepare $stage $*"
	echo "$dir"
}

# copy_libraries ROOT FILE...: puts the shared libraries that the files need under ROOT.
copy_libraries() {
	local root=$1 library
	shift
	mkdir -p "$root/lib" "$root/lib64"
	{ ldd "$@" 2>/dev/null || :; } | awk '/^\t/ && match($0, /\/.* \(/) { print substr($0, RSTART, RLENGTH - 2) }' |
		sort -u | while read -r library; do
		case $library in
		*/ld-linux*) cp -L "$library" "$root/lib64/" ;;
		*) cp -L "$library" "$root/lib/" ;;
		esac
	done
}

# pack DIRECTORY: writes it to standard output as an initramfs.
pack() { (cd "$1" && find . | cpio --quiet -o -H newc -R 0:0); }
