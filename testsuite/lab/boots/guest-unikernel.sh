# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# Guests that are not Linux, named from their images; and the inspectors that read them.
# lab-counted: 1

report() { opreport "$@" 2>/dev/null; }
warnings() { { opreport "$@" >/dev/null; } 2>&1; }
# stack_share PART WHOLE FOLDED
stack_share() { share "$1" "$2" "$(echo "$3" | awk '{ print $NF, $0 }')"; }

# record SECONDS GUEST...: a fresh profile, in which the guests run one after another.
record() {
	seconds=$1
	shift
	opcontrol --reset
	opcontrol --start 2>/dev/null
	for guest; do
		xl unpause "$guest"
		sleep "$seconds"
		xl pause "$guest"
	done
	opcontrol --stop
}

# inspector ID: the process that reads that guest.
inspector() {
	for pid in $(pidof opd-inspector); do
		[ "$(tr '\0' '\n' <"/proc/$pid/cmdline" | sed -n 2p)" != "$1" ] || echo "$pid"
	done
}

pv=$(lab-guest -p pv tiny pv "" "cpus='1'")
pvh=$(lab-guest -p pvh tiny pvh swap=1 "cpus='1'")
lab-guest -p calls tiny pv hyper=300 "cpus='1'" >/dev/null
lab-guest -p wrong tiny pvh "" "cpus='1'" >/dev/null
lab-guest -p stray tiny pv "" "cpus='1'" >/dev/null
lab-guest -p bare tiny pv "" "cpus='1'" >/dev/null

: >empty
refuses "X11: an empty file is refused by name" 'empty.*is empty' \
	opcontrol --start --passive-domains=pv --passive-images=empty
printf '90000000 T first\n90001000 T last\n' >stray.map

opcontrol --xen=/images/xen-syms --passive-domains=all --passive-overhead=5 --callgraph=16 \
	--passive-images=pv=/images/tiny,pvh=/images/tiny.map,calls=/images/tiny,wrong=/images/tiny32,stray=stray.map
record 1.5 pv pvh calls wrong stray bare

stacks=$(report --format=folded domain:pv)
between "X10: a unikernel's stacks are its known call tree" 98 100 \
	"$(stack_share '(^|;)_start;guest_main;work;hot_[ab] ' . "$stacks")"
near "X10: with the known shares" 75 8 "$(stack_share 'hot_a ' . "$stacks")"
stacks=$(report --format=folded domain:pvh)
near "X3, X11: the same addresses in another guest are its own, named from a System.map" 25 8 \
	"$(stack_share 'guest_main;work;hot_a ' . "$stacks")"
matches "an ELF image gives source lines" 'tiny\.c:[0-9]+.*hot_a' "$(report -lg domain:pv)"
lacks "images that fit are used without a word" 'image|unnamed' "$(warnings domain:pv,pvh,calls)"

stacks=$(report --format=folded domain:calls)
between "X9: time in a hypercall is Xen's, under its handler, called from the guest's function" 30 100 \
	"$(stack_share 'guest_main;in_xen;do_xen_version ' . "$stacks")"
matches "and is not folded into the guest's kernel" 'domain3-xen.*do_xen_version' "$(report -l)"

matches "another build's image is set aside, aloud" 'tiny32' "$(warnings domain:wrong)"
lacks "and names nothing" hot_ "$(report -l domain:wrong)"
matches "an image for other addresses is doubted aloud" 'no sample lies in the image .*stray.map' \
	"$(warnings domain:stray)"
matches "a guest without an image is said to need one" 'unnamed.*--passive-images' "$(warnings domain:bare)"
near "and still has its total" 1500 300 "$(samples domain6-kernel "$(report)")"

process=/proc/$(inspector "$pv")
matches "an inspector is not root" '^Uid:.65534.65534.65534.65534' "$(cat "$process/status")"
matches "has no capabilities" '^CapPrm:.0+$' "$(cat "$process/status")"
matches "has its system calls filtered" '^Seccomp:.2' "$(cat "$process/status")"
matches "and its memory limited" 'data size +805306368' "$(cat "$process/limits")"
sleep 2
lacks "a guest that is not being sampled is not mapped" privcmd "$(cat "$process/maps")"

opcontrol --reset
opcontrol --start 2>/dev/null
xl unpause pv
sleep 0.5
kill -9 "$(inspector "$pv")"
sleep 0.5
matches "a killed inspector is replaced" '^[0-9]+$' "$(inspector "$pv")"
kill -STOP "$(inspector "$pv")"
xl unpause pvh
sleep 1
xl destroy pv
opcontrol --dump
between "a stuck inspector delays no other guest" 300 1500 "$(samples hot_ "$(report -l domain:pvh)")"
xl destroy pvh
sleep 1
opcontrol --stop
between "and its own guest's samples are kept, named from the image" 1300 2500 \
	"$(samples hot_ "$(report -l domain:pv)")"
matches "the report says that it failed" 'opd-inspector.*failed' "$(warnings domain:pv)"
lacks "X12: nothing keeps a destroyed guest alive" null "$(xl list)"
equal "X12: their inspectors have ended" "" "$(inspector "$pv")$(inspector "$pvh")"

opcontrol --shutdown
opcontrol --guest-memory=no
record 1 calls
equal "--guest-memory=no starts no inspector" "" "$(pidof opd-inspector)"
between "and an image still names a unikernel's functions" 99 100 \
	"$(share 'hot_|in_xen|now|work|guest_main' . "$(report -l domain:calls)")"
matches "X10: a source without stacks says so" 'guest-memory' "$(warnings domain:calls)"
opcontrol --shutdown
finish
