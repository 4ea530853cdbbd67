# shellcheck shell=sh
# Dom0's CPU time for one busy active guest, by Xen's account: the same run with and without it.
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/active.sh
# With one CPU, the counted clock charges no domain for another's instructions.
# lab-counted: 1
# lab-cpus: 1
# lab-timeout: 3600
seconds=4

# figure NAME DIRECTORY: from the first record of that part of the session.
figure() {
	awk -v name="$1" '$1 == "figure" && $2 == name { print $3; exit }' \
		"/var/lib/oprofile/samples/current/$2/record"
}

# dom0_percent OPTION...: the share of a CPU that dom0 uses while it profiles so.
dom0_percent() {
	opcontrol --start --no-vmlinux "$@" >/dev/null
	sleep 1
	opcontrol --reset >/dev/null
	sleep $seconds
	opcontrol --shutdown >/dev/null
	awk "BEGIN { print 100 * $(figure cpu-ns .) / $(figure sampling-ns .) }"
}

# scenario NAME JOB OPTION...
scenario() {
	name=$1
	job=$(lab-in guest "sh -c '$2' >/dev/null 2>&1 & echo \$!")
	shift 2
	without=$(dom0_percent --active-domains=none "$@")
	with=$(dom0_percent --active-domains=guest "$@")
	lab-in guest "kill $job"
	awk -v name="$name" -v with="$with" -v without="$without" -v taken="$(figure taken "domain$id")" \
		'BEGIN { printf "%-28s %8d %8.2f%% %8.2f%% %8.2f%%\n", name, taken, without, with, with - without }'
}

id=$(lab-guest guest linux pv)
lab-in guest 'opcontrol --start-daemon' >/dev/null
mixed='while :; do ls -lR /sys/devices/system | sort | gzip; done'

printf '%-28s %8s %9s %9s %9s\n' "guest's work" samples without with cost
scenario "one hot loop" 'exec spin' --callgraph=0
scenario "short processes" "$mixed" --callgraph=0
scenario "short processes, call graphs" "$mixed" --callgraph=16
