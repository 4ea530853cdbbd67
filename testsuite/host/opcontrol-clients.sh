# shellcheck shell=bash disable=SC2154
# The calls that real clients make, in their order.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs
mkdir modules

# replay CLIENT: runs the commands on standard input, each of which must succeed.
replay() {
	local command
	while read -ra command; do
		succeeds "$1: ${command[*]//$TMPDIR/}" "${command[@]}" </dev/null
	done
}

# The running kernel's image is seldom at hand; one that is not running is set aside, aloud.
cp "$TMPDIR/bin/spin" vmlinux
replay autotest <<END
opcontrol --setup --vmlinux=$PWD/vmlinux --event=default
opcontrol --shutdown
opcontrol --reset
opcontrol --start
END
matches "autotest: a vmlinux that is not running is set aside aloud" "$PWD/vmlinux" "$err"
replay autotest <<END
spin 0 0.3
opcontrol --stop
opcontrol --dump
opreport --long-filenames
opreport -l -p $PWD/modules
END
matches "autotest: diffprofile knows the heading" "^samples +% +(image name +)?app name +symbol name" "$out"
matches "autotest: the count comes first" "^[0-9]+ .* hot_a$" "$out"
replay autotest <<<"opcontrol --shutdown"

# On a busy machine a call graph for each thread is many files, so these are kept in memory.
mount -t tmpfs -o mode=755 state $STATE
opcontrol --start --no-vmlinux >/dev/null
rm -rf $STATE/samples/current $STATE/samples/oprofiled.log $RC
replay lpcpu <<END
opcontrol --deinit
opcontrol --shutdown
opcontrol --vmlinux=$PWD/vmlinux -e CPU_CLK_UNHALTED:3000000
opcontrol --separate=thread
opcontrol --callgraph=10
opcontrol --init
opcontrol --status
opcontrol --start
opcontrol --reset
END
spin 0 0.6 &
pid=$!
wait $pid
replay lpcpu <<END
opcontrol --dump
opcontrol --stop
opreport tgid:$pid -l -p $PWD/modules,/usr/lib
END
near "lpcpu: the process has its known profile" 75 10 "$(share hot_a 'hot_[ab]' "$out")"
replay lpcpu <<<"opreport --merge tgid -l -p $PWD/modules,/usr/lib"
# As in OProfile, this one is refused if any process that was sampled has several threads.
run opreport --callgraph -l -p "$PWD/modules,/usr/lib"
matches "lpcpu: the call graph is printed, or the remedy" "^0|--merge=tgid" "$status$(tail -n 1 <<<"$err")"
replay lpcpu <<<"opreport --callgraph -l tgid:$pid"
matches "lpcpu: the call graph has the caller" "^ +[0-9]+ .* work$" "$out"
replay lpcpu <<END
opcontrol --shutdown
opcontrol --version
grep -q Statistics $STATE/samples/oprofiled.log
opcontrol --deinit
test ! -e /dev/oprofile/cpu_type
END
rm $RC
umount --lazy $STATE

# Eclipse runs opcontrol through pkexec, and the reports as the user.
pkexec="env PKEXEC_UID=1234"
replay Eclipse <<END
$pkexec opcontrol --init
test -s /dev/oprofile/cpu_type -a -d /dev/oprofile/0
$pkexec opcontrol --help
$pkexec opcontrol --shutdown
$pkexec opcontrol --reset
$pkexec opcontrol --setup --separate=library,kernel, --no-vmlinux --image=$TMPDIR/bin/spin --callgraph=4 --event=CPU_CLK_UNHALTED:1000000:0:1:1
$pkexec opcontrol --start
spin 0 0.2
$pkexec opcontrol --dump
$pkexec opcontrol --shutdown
ophelp -X
operf --version
as 1234 opreport -X -d
END
matches "Eclipse: the user's report has the program's functions" '<symboldata .*name="hot_a"' "$out"
replay Eclipse <<<"as 1234 opreport -Xdg event:CPU_CLK_UNHALTED"
replay Eclipse <<END
operf --session-dir=$PWD/oprofile_data --events=CPU_CLK_UNHALTED:1000000:0:1:1, spin 0 0.1
operf --session-dir=$PWD/oprofile_data --append --events=CPU_CLK_UNHALTED:1000000:0:1:1, spin 0 0.1
END
refuses "Eclipse: its dialog for equal events finds its word" distinct opcontrol -e TIMER:1000000 -e TIMER:1000000
refuses "Eclipse: its dialog for a missing wrapper finds its word" sudo as 1234 opcontrol --start
start_afresh

if [ "$(ophelp -r)" = "CPU with timer interrupt" ] && [ ! -e /sys/hypervisor/type ]; then
	touch xen-syms
	refuses "the NUMA scheduler is refused, with the event's name" LLC_MISSES \
		opcontrol --start-daemon --event=LLC_MISSES:6000:0x41:1:1 --event=LLC_REFS:6000:0x4f:1:1 \
		--xen=xen-syms --vmlinux=vmlinux --active-domains=0 --session-dir="$PWD/op_samples/" \
		--passive-domains=1,2,3 --passive-images=vmlinux,vmlinux,vmlinux
	matches "and the remedy" "TIMER|--event=default" "$err"
	succeeds "and nothing is left of it" test ! -e $RC -a ! -e op_samples
fi
finish
