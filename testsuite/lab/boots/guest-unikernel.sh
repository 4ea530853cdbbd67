# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# Guests that are not Linux, named from their images; and the inspectors that read them.
# lab-counted: 1

# shellcheck source=testsuite/lab/root/lib/inside.sh
. /lib/inside.sh

# record GUEST...: a fresh profile, in which the guests run one after another.
record() {
	control --reset
	control --start
	for guest; do
		xl unpause "$guest"
		sleep 1
		xl pause "$guest"
	done
	control --stop
}

# inspector ID: the process that reads that guest.
inspector() {
	for pid in $(pidof opd-inspector); do
		[ "$(tr '\0' '\n' <"/proc/$pid/cmdline" | sed -n 2p)" != "$1" ] || echo "$pid"
	done
}

# In counted time a guest that never sleeps would hold dom0 up.
pv=$(lab-guest -p pv tiny pv idle=80 "cpus='1'")
pvh=$(lab-guest -p pvh tiny pvh "idle=80 swap=1" "cpus='1'")
lab-guest -p calls tiny pv "idle=80 hyper=300" "cpus='1'" >/dev/null
lab-guest -p wrong tiny pvh idle=80 "cpus='1'" >/dev/null
lab-guest -p stray tiny pv idle=80 "cpus='1'" >/dev/null
lab-guest -p bare tiny pv idle=80 "cpus='1'" >/dev/null

: >empty
refuses "X11: an empty file is refused by name" 'empty.*is empty' \
	opcontrol --start --passive-domains=pv --passive-images=empty
printf '90000000 T first\n90001000 T last\n' >stray.map

control --xen=/images/xen-syms --callgraph=16 \
	--passive-images=pv=/images/tiny,pvh=/images/tiny.map,calls=/images/tiny,wrong=/images/tiny32,stray=stray.map
record pv pvh calls wrong stray bare

stacks=$(report --format=folded domain:pv)
between "X10: a unikernel's stacks are its known call tree" 98 100 \
	"$(stack_share ' domain1:pv;(_start|common);guest_main;work;hot_[ab] ' 'hot_[ab] ' "$stacks")"
matches "X11: another guest's are named from a System.map" 'guest_main;work;hot_[ab] ' \
	"$(report --format=folded domain:pvh)"
matches "an ELF image gives source lines" 'tiny\.c:[0-9]+.*hot_[ab]' "$(report -lg domain:pv)"
lacks "images that fit are used without a word" 'image|unnamed' "$(warnings domain:pv,pvh,calls)"

stacks=$(report --format=folded domain:calls)
between "X9: time in a hypercall is Xen's, under its handler, called from the guest's function" 5 100 \
	"$(stack_share 'guest_main;in_xen;do_xen_version ' . "$stacks")"
matches "and is not folded into the guest's kernel" 'domain3-xen.*do_xen_version' "$(report -l)"

matches "another kernel's image is doubted or set aside, aloud" 'tiny32' "$(warnings domain:wrong)"
lacks "and names nothing" hot_ "$(report -l domain:wrong)"
matches "an image for other addresses is doubted aloud" 'no sample lies in the image .*stray.map' \
	"$(warnings domain:stray)"
matches "a guest without an image is said to need one" 'unnamed.*--passive-images' "$(warnings domain:bare)"
between "and still has its samples" 100 10000 "$(samples domain6-kernel "$(report)")"

process=/proc/$(inspector "$pv")
matches "an inspector is not root" '^Uid:.65534.65534.65534.65534' "$(cat "$process/status")"
matches "has no capabilities" '^CapPrm:.0+$' "$(cat "$process/status")"
matches "has its system calls filtered" '^Seccomp:.2' "$(cat "$process/status")"
matches "and its memory limited" 'data size +805306368' "$(cat "$process/limits")"
sleep 2
lacks "a guest that is not being sampled is not mapped" privcmd "$(cat "$process/maps")"

control --reset
control --start
first=$(inspector "$pv")
kill -9 "$first"
xl unpause pv
sleep 1
second=$(inspector "$pv")
between "a killed inspector is replaced" "$((first + 1))" 99999 "$second"
kill -STOP "$second"
sleep 1
xl pause pv
xl unpause pvh
sleep 1
xl pause pvh
sleep 2 # in which counts reach the files
between "a stuck inspector delays no other guest" 100 10000 "$(samples hot_ "$(report -l domain:pvh)")"
xl destroy pv
xl destroy pvh
control --stop
between "and its own guest's samples are kept, named from the image" 70 100 \
	"$(share hot_ . "$(report -l domain:pv)")"
matches "with a warning" 'fell behind' "$(warnings domain:pv)"
matches "the report says that it failed" 'opd-inspector.*failed' "$(warnings domain:pv)"
lacks "X12: nothing keeps a destroyed guest alive" null "$(xl list)"
equal "X12: their inspectors have ended" "" "$(inspector "$pv")$(inspector "$pvh")"

control --shutdown
control --guest-memory=no
record calls
equal "--guest-memory=no starts no inspector" "" "$(pidof opd-inspector)"
between "and an image still names a unikernel's functions" 70 100 \
	"$(share 'hot_|in_xen' . "$(report -l domain:calls)")"
matches "X10: a source without stacks says so" 'guest-memory' "$(warnings domain:calls)"
control --shutdown
finish
