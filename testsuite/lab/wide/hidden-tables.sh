# shellcheck shell=sh
# A Linux that seems built without CONFIG_KALLSYMS_ALL, and one without BTF.
# lab-counted: 1
# lab-kernels: 5.10

# shellcheck source=testsuite/lab/root/lib/inside.sh
. /lib/inside.sh

profile() {
	lab-guest -d "$1" linux-5.10 pv "" "cpus='1'" "kernel='/images/without-$1'" >/dev/null
	control --start
	lab-in "$1" true
	control --dump # waits until its kernel has been read
	control --reset
	lab-in "$1" 'spin 0 2; tree 0.5'
	control --dump
	# The shell only forks for dd, which so never maps its header, and takes a varying share.
	programs=$(report -l --long-filenames "domain:$1")
	lab-in "$1" 'dd if=/dev/urandom of=/dev/null bs=1M count=4' 2>/dev/null
	lab-in "$1" 'dd if=/dev/zero of=/disk/file bs=64 count=15000' 2>/dev/null
	control --stop
	rows=$(report -l --long-filenames "domain:$1")
	stacks=$(report --format=folded "domain:$1")
	xl destroy "$1"
	matches "without $1, the kernel's functions are named" 'vmlinux +chacha' "$rows"
}

control --callgraph=32

profile variables
near "and a program's" 75 8 "$(share '/bin/spin +hot_a$' ' hot_[ab]$' "$rows")"
matches "and a module's" 'ext4 +ext4_' "$rows"
lacks "with no warning" 'unnamed' "$(warnings domain:variables)"

profile btf
matches "it is said to lack BTF" 'no BTF' "$(warnings domain:btf)"
between "a program is found by its header" 85 100 "$(share '/elf-[0-9a-f]{8}' '/elf-|\[unknown\]' "$programs")"
matches "a library has its name" 'libc\.so\.6' "$rows"
leaves=$(echo "$stacks" | sed -n 's/.*;\(elf-[^; ]*\) \([0-9]*\)$/\2 \1/p' |
	awk '{ sum[$2] += $1 } END { for (name in sum) print sum[name], name }' | sort -rn)
spin=$(echo "$leaves" | grep -Eom1 'elf-[0-9a-f]{8}')
near "and the program is split by function" 75 8 "$(percent "${leaves%% *}" "$(samples "$spin" "$leaves")")"
control --shutdown
finish
