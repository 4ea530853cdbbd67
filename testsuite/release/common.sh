# shellcheck shell=bash
# Shared by the release checks.  Each takes a configured build directory, and starts from the
# tarball that it makes.
set -uo pipefail
SRCDIR=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=testsuite/lib/check.sh
. "$SRCDIR/testsuite/lib/check.sh"
PATH=$PATH:/usr/sbin:/sbin
JOBS=${JOBS:-$(nproc)}
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/oprofile-xen-release

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

[[ $# = 1 && -f $1/Makefile ]] || die "usage: $0 BUILD_DIR"
BUILDDIR=$(readlink -f "$1")
WORK=$(mktemp -d)
trap 'rm -rf --one-file-system "$WORK"' EXIT
export TMPDIR=$WORK

# must NAME COMMAND...: one check.  A failure shows the end of the output, and ends the script.
must() {
	local name=$1
	shift
	if "$@" >"$WORK/log" 2>&1; then
		pass "$name"
	else
		fail "$name" "$(tail -n 40 "$WORK/log")"
		exit 1
	fi
}

# unpack DIRECTORY: makes the tarball, and unpacks it as that directory.
unpack() {
	must "make dist" make -s -C "$BUILDDIR" dist
	mkdir -p "$1"
	tar -C "$1" --strip-components=1 -xf "$BUILDDIR"/oprofile-xen-*.tar.gz
}

# build SOURCE DIRECTORY CONFIGURE_ARGUMENT...: unoptimised, and with warnings as errors.
build() (
	mkdir -p "$2" && cd "$2" &&
		"$1/configure" -q --enable-werror --disable-dependency-tracking CFLAGS=-O0 "${@:3}" &&
		make -s -k -j"$JOBS" V=0 | { grep -v "^  [A-Z]* " || :; }
)

# libraries ARCHITECTURE: the packages to build against, from the Debian control file.
libraries() {
	sed -n '/^Build-Depends:/,/^$/p' "$SRCDIR/packaging/debian/control" |
		awk -v wanted="$1" '/-dev/ && (!/\[/ || index($0, wanted)) { sub(/,/, ""); print $1 }' | paste -sd,
}

# debian_root SUITE ARCHITECTURE VARIANT PACKAGES: prints the directory of such a system, which is
# made once.  It comes from the mirror that this machine's apt uses.
debian_root() {
	local root mirror
	root=$CACHE/$1-$2-$(sha256sum <<<"$*" | cut -c-12)
	if [ ! -d "$root" ]; then
		# shellcheck disable=SC2016 # apt's own syntax
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main' | sed -n 1p)
		mkdir -p "$CACHE"
		rm -rf --one-file-system "$root.new"
		mmdebstrap --quiet --architectures="$2" --variant="$3" --include="$4" \
			--skip=cleanup/apt/lists "$1" "$root.new" "$mirror" >&2 && mv "$root.new" "$root" || return 1
	fi
	echo "$root"
}

# inside ROOT COMMAND...: runs a command in such a system.  Its mounts are private.
inside() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -c 'for dir in proc sys; do mount --rbind /$dir "$0/$dir"; done
		exec chroot "$0" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "$@"' "$@"
}

# profiles NAME RUNNER...: the programs that RUNNER finds profile a busy shell, and report on it.
profiles() {
	local name=$1
	shift
	# shellcheck disable=SC2016 # for the inner shell
	must "$name: a profile is recorded" "$@" sh -ec '
		opcontrol --start --event=TIMER:1000000
		i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done
		opcontrol --shutdown
		opreport image:*/dash; opreport --xml; ophelp'
	matches "$name: the report has the shell's samples" '^ *[0-9]{2,} +100.000 dash' "$(cat "$WORK/log")"
}
