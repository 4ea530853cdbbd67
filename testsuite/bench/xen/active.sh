# shellcheck shell=sh
# What whole stacks cost an active guest's daemon and its helpers, beside `perf record --call-graph
# dwarf` in the same guest, as it runs SQLite.  Perf writes to memory, and makes no report.
# The floor is ours without stacks: what it costs to write and send a profile every second.
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/active.sh
# With one CPU, the counted clock charges no domain for another's instructions.
# lab-counted: 1
# lab-cpus: 1
# lab-timeout: 3600
# shellcheck source=testsuite/lab/programs/guest.sh
. /src/testsuite/lab/programs/guest.sh
settling=3 seconds=5 warming=10 longer=25

# The guest's daemon and perf have a control group each, which counts all their threads and children.
used_us() { lab-in guest "grep usage_usec /sys/fs/cgroup/$1/cpu.stat" | cut -d ' ' -f 2; }
within() { lab-in guest "sh -c 'echo \$\$ >/sys/fs/cgroup/$1/cgroup.procs; $2'"; }

# measure GROUP START END: leaves ms in $start and $end, and ms a second in $early and $later.
measure() {
	before=$(used_us "$1")
	$2
	sleep $settling
	note="grep usage_usec /sys/fs/cgroup/$1/cpu.stat | cut -d ' ' -f 2; cut -d ' ' -f 1 /proc/uptime"
	# shellcheck disable=SC2046 # its words
	set -- "$1" "$3" $(lab-in guest "$note; sleep $seconds; $note; sleep $warming; $note; sleep $longer; $note")
	$2
	start=$((($3 - before) / 1000)) end=$((($(used_us "$1") - $9) / 1000))
	early=$(awk "BEGIN { print ($5 - $3) / ($6 - $4) / 1000 }")
	later=$(awk "BEGIN { print ($9 - $7) / (${10} - $8) / 1000 }")
}

start_ours() { opcontrol --start --no-vmlinux --active-domains=guest "--callgraph=$depth" "--event=TIMER:$period" >/dev/null; }
end_ours() { opcontrol --shutdown >/dev/null; }
start_perf() {
	record="/disk/usr/bin/perf record -a -N -e cpu-clock -c $period --call-graph dwarf -o /tmp/perf.data"
	within perf "LD_LIBRARY_PATH=/disk/lib $record >/tmp/perf.log 2>&1 &"
	lab-in guest 'until find /tmp -name perf.data -size +300k | grep -q .; do sleep 0.5; done'
}
end_perf() {
	procs=/sys/fs/cgroup/perf/cgroup.procs
	lab-in guest "kill -INT \$(cat $procs); while grep -q . $procs; do sleep 0.2; done; rm /tmp/perf.data"
	samples=$(lab-in guest 'cat /tmp/perf.log' | sed -n 's/.*(\([0-9]*\) samples).*/\1/p')
}

# figure NAME DIRECTORY: from the first record of that part of the session.
figure() {
	awk -v name="$1" '$1 == "figure" && $2 == name { print $3; exit }' \
		"/var/lib/oprofile/samples/current/$2/record"
}

id=$(LAB_GUEST_MB=1024 program_guest guest linux pv)
lab-in guest 'mount -t cgroup2 none /sys/fs/cgroup; mkdir /sys/fs/cgroup/ours /sys/fs/cgroup/perf'
within ours 'opcontrol --start-daemon' >/dev/null

row() { printf '%5s %-5s %9s %11s %11s %7s %8s\n' "$@"; }

row Hz '' 'start, ms' 'early, ms/s' 'later, ms/s' 'end, ms' samples
job guest sqlite
for hz in 50 1000; do
	period=$((1000000000 / hz))
	for ours in ours:128 floor:0; do
		depth=${ours#*:}
		opcontrol --reset >/dev/null
		measure ours start_ours end_ours
		row $hz "${ours%:*}" $start "$early" "$later" $end "$(figure taken "domain$id")"
	done
	measure perf start_perf end_perf
	row $hz perf $start "$early" "$later" $end "$samples"
done
