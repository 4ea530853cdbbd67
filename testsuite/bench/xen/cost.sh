# shellcheck shell=sh
# What `uniprof` runs in dom0.
#
# In counted time the emulated CPUs take turns on one clock.  So the work that a busy guest fails to
# do is all that a profiler costs: dom0's CPU time and the time taken from guests together.
# lab-counted: 1
# lab-cpus: 3
# lab-timeout: 3600
# lab-programs: uniprof
seconds=10
rate=100

# counters ID...: the guests' rounds of work and time off their CPUs, and the time.
counters() {
	for id; do
		lab-peek "$id" rounds off_cpu_ns round_at_ns
	done | awk '{ rounds += $1; off += $2; at += $3 } END { printf "%.0f %.0f %.0f\n", rounds, off, at / NR }'
}

# measure ID...: those guests' rounds, and their microseconds off their CPUs, in each second.
measure() {
	sleep 3
	before=$(counters "$@")
	sleep $seconds
	echo "$before $(counters "$@")" |
		awk '{ time = ($6 - $3) / 1e9; print ($4 - $1) / time, ($5 - $2) / 1e3 / time }'
}

# compare BUSY_IDS: sets `alone`, `peer` and `ours` as above, and `stacks` to ours in each second.
# shellcheck disable=SC2086 # a list
compare() {
	alone=$(measure $1)

	for id in $(xl list | awk 'NR > 2 { print $2 }'); do
		uniprof -F $rate -T $((seconds + 6)) "/tmp/stacks.$id" "$id" >/dev/null &
	done
	peer=$(measure $1)
	wait

	opcontrol --reset
	opcontrol --start --passive-domains=all --callgraph=32 --event=TIMER:$((1000000000 / rate)) \
		--passive-overhead=100 2>/dev/null
	ours=$(measure $1)
	opcontrol --shutdown
	stacks=$(($(figure busy1 looks) * 1000 / $(figure busy1 sampling-ns)))
}

afresh
first=$(lab-guest busy1 tiny pv "" "cpus='1'")
compare "$first"
echo "$alone $peer $ours" | awk -v rate=$rate -v stacks="$stacks" '{
	peer = ($4 - $2) / rate; ours = ($6 - $2) / stacks
	printf "One busy guest, time taken from it for a stack: uniprof %.0f us, ours %.0f us, ratio %.2f\n", peer, ours, ours / peer }'

second=$(lab-guest busy2 tiny pv "" "cpus='2'")
for number in 1 2 3 4 5 6; do
	lab-guest "idle$number" tiny pv sleep=1 "cpus='1-2'" >/dev/null
done
compare "$first $second"
echo "$alone $peer $ours" | awk -v rate=$rate -v stacks="$stacks" '{
	peer = 100 - 100 * $3 / $1; ours = 100 - 100 * $5 / $1
	printf "Eight guests, two busy, part of a CPU: uniprof %.1f%% at %d Hz, ours %.1f%% at %d Hz, ratio %.2f\n", peer, rate, ours, stacks, ours / peer }'
