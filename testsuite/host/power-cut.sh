# shellcheck shell=bash
# What --dump, --save and --shutdown acknowledged is on the disk.  The session is on a loop device,
# and a copy of the file beneath it holds what a power cut would leave.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs

mkdir live cut
truncate -s 64M disk
mke2fs -q -t ext4 disk
mknod /dev/loop-control c 10 237
# The private /dev has no loop devices.
attach() {
	local device
	device=$(losetup -f | cut -d' ' -f1) && [ -n "$device" ] || return
	[ -e "$device" ] || mknod "$device" b 7 "${device#/dev/loop}"
	mount -o loop,commit=600 "$@"
}
if ! attach disk live 2>/dev/null; then
	skip "a power cut" "there is no loop device"
	finish
	exit
fi

# after_cut [SPECIFICATION]: the samples that a power cut now would leave.
after_cut() {
	cp --sparse=always disk copy
	attach copy cut
	touched --session-dir=cut/sessions "$@"
	umount cut
}

opcontrol --start --session-dir=live/sessions -e $EXACT >/dev/null
faults 100
opcontrol --dump
equal "a power cut keeps what --dump acknowledged" 100 "$(after_cut)"
faults 50
opcontrol --dump
equal "and what a second one added" 150 "$(after_cut)"
faults 50
opcontrol --save=kept >/dev/null
equal "and what --save did" 200 "$(after_cut session:kept)"
faults 30
opcontrol --shutdown >/dev/null
equal "and what --shutdown did" 30 "$(after_cut)"

opcontrol --start >/dev/null
faults 20
opcontrol --dump
cp --sparse=always disk copy
opcontrol --shutdown >/dev/null
attach copy cut
succeeds "after a cut, the next start needs no cleaning up" opcontrol --start --session-dir=cut/sessions
faults 5
opcontrol --shutdown >/dev/null
equal "and adds to the session" 55 "$(touched --session-dir=cut/sessions)"
umount cut live
finish
