# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# What is seen inside Linux guests that have nothing installed: each type, and three kernels.
# lab-counted: 1
# lab-kernels: 5.10 6.12

report() { opreport "$@" 2>/dev/null; }
warnings() { { opreport "$@" >/dev/null; } 2>&1; }

# profile GUEST SECONDS JOB: a fresh profile of a job, which is left running with the guest paused.
profile() {
	xl unpause "$1" 2>/dev/null
	lab-in "$1" "[ ! -e /tmp/jobs ] || kill \$(cat /tmp/jobs); rm -f /tmp/jobs
		job() { \"\$@\" >>/tmp/said 2>&1 & echo \$! >>/tmp/jobs; }; $3"
	opcontrol --reset
	opcontrol --start 2>/dev/null
	sleep "$2"
	xl pause "$1"
	opcontrol --stop
	rows=$(report -l --long-filenames "domain:$1")
}

# in_turn LABEL GUEST
in_turn() {
	profile "$2" 1 "job dd if=/dev/urandom of=/dev/null bs=1M"
	between "X7: $1: time in the kernel is the kernel's" 95 100 \
		"$(share "domain[0-9]+-(kernel|xen)" . "$(report -l "domain:$2,0" | grep ' domain[0-9]')")"
	between "$1: and its function is named" 40 100 "$(share 'vmlinux .*chacha' . "$rows")"
	stacks=$(report --format=folded "domain:$2")
	between "$1: ORC gives its callers, back to the system call" 90 100 \
		"$(stack_share ';entry_SYSCALL_64_after_hwframe;do_syscall_64;.*vfs_read;.*chacha' chacha "$stacks")"

	profile "$2" 2 "job /disk/bin/spin"
	between "X7: $1: time in a program is the program's" 90 100 "$(share /disk/bin/spin.*hot_ . "$rows")"
	near "$1: its functions are named from the page cache of ext4" 75 8 "$(share ' hot_a$' ' hot_[ab]$' "$rows")"
	between "$1: frame pointers give their callers" 98 100 \
		"$(stack_share ';main;work;hot_[ab] ' 'hot_[ab] ' "$(report --format=folded "domain:$2")")"

	profile "$2" 1 "job sh -c 'while dd if=/dev/zero of=/disk/file bs=512 count=4000 conv=notrunc; do :; done'"
	between "$1: a module's functions are named" 3 100 "$(share 'ext4 .*ext4_' . "$rows")"
	lacks "$1: no warning is about its names" 'unnamed|set aside' "$(warnings "domain:$2")"
}

# stack_share PART WHOLE FOLDED
stack_share() { share "$1" "$2" "$(echo "$3" | awk '{ print $NF, $0 }')"; }

programs() {
	profile "$1" 2 "cp /bin/spin /tmp/mine; job /tmp/mine; job /bin/spin; rm /tmp/said; job pair
		lab-load overlay; mkdir /none /box; mount -t overlay -o lowerdir=/disk:/none box /box
		job /box/bin/spin"
	between "a program on tmpfs is named" 15 35 "$(share '/tmp/mine .*hot_' . "$rows")"
	between "and one in an overlay, by the path that was run" 15 35 "$(share '/box/bin/spin .*hot_' . "$rows")"
	matches "the vDSO's functions are named" '\[vdso\].*time' "$rows"
	lines=$(report -lg --long-filenames "domain:$1")
	matches "a program that dom0 has too has source lines" 'spin\.c:[0-9]+ +/bin/spin .*hot_a' "$lines"
	lacks "one that only the guest has does not borrow them" 'spin\.c.*/tmp/mine' "$lines"

	xl unpause "$1"
	said=$(lab-in "$1" "cat /tmp/said")
	left=$(report -l "domain:$1" "tid:${said% *}")
	right=$(report -l "domain:$1" "tid:${said#* }")
	matches "threads that take turns quickly each have their own function" in_left "$left"
	matches "the second thread too" in_right "$right"
	lacks "and the first has nothing of the second's" 'in_right|vdso|hot_' "$left"
	lacks "nor the second of the first's" 'in_left|hot_' "$right"
}

# given LABEL GUEST FILE [OPTION]: profiles the kernel with that image, in a daemon of its own.
given() {
	opcontrol --shutdown >/dev/null
	opcontrol --passive-images="$1=$2" --guest-memory="$3" --callgraph=0
	profile "$1" 1 "job dd if=/dev/urandom of=/dev/null bs=1M"
}

images() {
	xl unpause "$1" 2>/dev/null
	lab-in "$1" "grep -E ' [tT] (_stext|_etext|entry_SYSCALL_64|chacha.*)$' /proc/kallsyms" >few.map
	given "$1" /images/vmlinux-6.1 yes
	matches "another kernel's image is set aside, aloud" 'vmlinux-6.1 is set aside: its build id' \
		"$(warnings "domain:$1")"
	between "and the guest's own symbols serve" 40 100 "$(share ' /?vmlinux .*chacha' . "$rows")"
	given "$1" /images/vmlinuz-6.12 yes
	between "the guest's vmlinuz is taken, though KASLR has moved it" 40 100 \
		"$(share 'vmlinuz-6.12 .*chacha' . "$rows")"
	given "$1" /images/vmlinux-6.12 no
	between "without guest memory, the image is moved to match the registers" 40 100 \
		"$(share 'chacha' . "$rows")"
	matches "which is said to be unchecked" 'not compared' "$(warnings "domain:$1")"
	given "$1" "$PWD/few.map" yes
	between "X11: a kallsyms listing is taken" 40 100 "$(share 'few.map .*chacha' . "$rows")"
}

opcontrol --passive-domains=all --passive-overhead=5 --callgraph=32 --separate=thread

lab-guest -d pv linux-6.1 pv "" "cpus='1'"
in_turn "Linux 6.1, PV" pv
profile pv 1 "job sh -c 'while :; do /bin/true; done'"
between "a PV guest that keeps forking spends time in Xen" 5 100 "$(share 'hypercall:|trap:' . "$rows")"
xl destroy pv

lab-guest -d pvh linux-5.10 pvh "" "cpus='1'"
in_turn "Linux 5.10, PVH" pvh
xl destroy pvh

opcontrol --start 2>/dev/null
LAB_GUEST_ARGS="mitigations=auto pti=on" lab-guest -d hvm linux-6.12 hvm "" "cpus='1'"
opcontrol --stop
matches "a guest that was first met in its firmware is named later" vmlinux "$(report -l domain:hvm)"
matches "the HVM guest isolates its page tables" ' pti ' "$(lab-in hvm 'grep flags /proc/cpuinfo')"
in_turn "Linux 6.12, HVM with KASLR and KPTI" hvm
programs hvm
images hvm
opcontrol --shutdown
finish
