# shellcheck shell=sh
# What a look at a guest that runs nginx or Redis costs, beside a sample of perf's in that guest:
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/programs.sh
# With one CPU, the counted clock charges no domain for another's instructions.
# lab-counted: 1
# lab-cpus: 1
# lab-xen-args: sched_ratelimit_us=0
# lab-programs: perf
# lab-timeout: 3600
# shellcheck source=testsuite/lab/programs/guest.sh
. /src/testsuite/lab/programs/guest.sh
seconds=3

# The part of the CPU that dom0 has, by Xen's account, while the guest runs.
dom0() {
	/images/let-run $((seconds + 2)) "$id" &
	/images/cpu-time $seconds 0
	wait $!
}

# ours OPTION...: dom0's part of the CPU, the looks, and what they took from the guest, for each second.
ours() {
	opcontrol --start --event=TIMER:2000000 --passive-overhead=100 "$@" >/dev/null 2>&1
	/images/let-run 2 "$id" # in which the guest is met
	opcontrol --reset >/dev/null 2>&1
	part=$(dom0)
	opcontrol --stop >/dev/null 2>&1
	echo "$part $(figure web looks) $(figure web stolen-ns)" | awk -v run=$((seconds + 2)) '{ print $1, $2 / run, $3 / run / 1e3 }'
	afresh
}

signal() { echo "while read -r group; do kill -$1 -\$group; done </tmp/jobs"; }

# peer SECONDS OPTION...: the CPU seconds of perf record and perf report, and their samples.
peer() {
	length=$1
	shift
	lab-in web "cd /tmp; time -p perf record -q -a -e cpu-clock -F 500 $* sleep $length; $(signal STOP);" \
		"time -p perf report --stdio --no-inline >report; perf report --stats | grep -m1 SAMPLE;" \
		"rm perf.data; $(signal CONT)" 2>&1 | tee -a perf.log |
		awk '$1 == "user" || $1 == "sys" { cpu += $2 } $1 == "SAMPLE" { samples = $3 } END { print cpu, samples }'
}

# interrupt OPTION...: the seconds that one of perf's samples takes from an idle guest's fixed work.
interrupt() {
	work='time -p /usr/bin/gzip -1 -c /disk/blob >/dev/null'
	lab-in web "export LD_LIBRARY_PATH=/disk/lib; $work; $work;" \
		"perf record -q -e cpu-clock -F 5000 $* -o /tmp/perf.data sh -c '$work'; rm /tmp/perf.data" 2>&1 | tee -a perf.log |
		awk '$1 == "real" { alone = with; with = $2 } END { print (with - alone) / with / 5000 }'
}

# compare TITLE OUR_OPTION INTERRUPT PERF_OPTION...
compare() {
	title=$1 mine=$(ours --passive-domains=web "$2") each=$3
	shift 3
	xl unpause web
	theirs="$(peer 0.2 "$@") $(peer $seconds "$@")"
	xl pause web
	echo "$mine / $alone / $theirs / $each" >>figures
	echo "$mine $alone $theirs $each" | awk -v title="$title" '{
		look = ($1 - $4 + $3) / $2; more = ($7 - $5) / ($8 - $6) + $9; all = $7 / $8 + $9
		printf "%s: a look %.0f us, of which %.0f from the guest; perf %.0f us a sample over %d, ratio %.2f; each further one %.0f us, ratio %.2f\n",
			title, 1e6 * look, 1e6 * $3 / $2, 1e6 * all, $8, look / all, 1e6 * more, look / more }'
}

afresh
LAB_GUEST_MB=640 program_guest web linux pv >/dev/null
id=$(xl domid web)
flat=$(interrupt) whole=$(interrupt --call-graph dwarf)
xl pause web
alone=$(ours --passive-domains=none | cut -d' ' -f1) # what dom0's own profile costs
# perf's first sample costs seconds, so each row has its cost over all and that of one more.
for program in nginx redis; do
	xl unpause web
	[ $program = nginx ] || job web stop
	job web $program
	xl pause web
	compare "$program, flat" --callgraph=0 "$flat"
	compare "$program, whole stacks" --callgraph=256 "$whole" --call-graph dwarf
done
