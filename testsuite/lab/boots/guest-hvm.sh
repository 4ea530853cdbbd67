# shellcheck shell=sh
# An HVM guest, which starts in its firmware and moves its kernel, with and without an image; and a
# PVH guest.  This waits for names, in real time, and asserts no share.
# lab-kernels: 5.10
# lab-dom0-mb: 768
# lab-timeout: 1800

# shellcheck source=testsuite/lab/root/lib/inside.sh
. /lib/inside.sh

job='cp /bin/spin /tmp/mine; /tmp/mine & dd if=/dev/urandom of=/dev/null bs=1M'

boot() {
	xl destroy "$type" 2>/dev/null
	LAB_GUEST_ARGS="mitigations=auto pti=on" lab-guest -n "$type" "$kernel" "$type" "$job" "$extra" >/dev/null
}

# await PATTERN: until the guest's profile has such a row, or the guest has gone.
await() {
	for _ in $(seq 30); do
		sleep 8
		rows=$(report -l --long-filenames "domain:$type")
		! echo "$rows" | grep -Eq "$1" || return 0
		xl domid "$type" >/dev/null 2>&1 || break
	done
	return 1
}

# shows NAME PATTERN.  QEMU's emulation of SVM now and then crashes or hangs a guest of these types,
# which then gets two more chances.
shows() {
	await "$2" || { boot && await "$2"; } || { boot && await "$2"; }
	matches "$1" "$2" "$rows"
}

# given FILE yes|no: starts afresh with that image, and with or without guest memory.
given() {
	xl pause hvm
	control --shutdown
	control --reset
	control --start --passive-images="hvm=$1" --guest-memory="$2"
	xl unpause hvm
}

control --start --event=TIMER:10000000 --passive-overhead=10
type=hvm kernel=linux extra="ramdisk='/images/initrd-small'"
boot
shows "X7: an HVM guest with KASLR and KPTI has its programs named" '/tmp/mine +hot_a'
shows "X7: and its kernel" ' /?vmlinux +chacha'
matches "in its firmware it was said to be unnamed" 'hvm.*not running a 64-bit Linux' \
	"$(cat /var/lib/oprofile/samples/oprofiled.log)"

given /images/vmlinuz-6.1 yes
shows "its vmlinuz is taken" 'vmlinuz-6.1 +chacha'
given /images/vmlinux-6.1 no
shows "without guest memory, an image is moved as far as KASLR moved the kernel" chacha
matches "and is said to be unchecked" 'not compared' "$(warnings domain:hvm)"
given /images/vmlinux-5.10 yes
shows "with another kernel's image, the guest's own symbols serve" ' /?vmlinux +chacha'
matches "and the image is set aside, aloud" 'vmlinux-5.10 is set aside: its build id' "$(warnings domain:hvm)"
xl destroy hvm

type=pvh kernel=linux-5.10 extra=''
boot
shows "X7: a PVH guest with KPTI has its programs named" '/tmp/mine +hot_a'
shows "X7: and its kernel" ' /?vmlinux +chacha'
xl destroy pvh
control --shutdown
finish
