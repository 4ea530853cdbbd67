# shellcheck shell=sh disable=SC2086 # $busy is a list
# What `uniprof` runs in dom0.
#
# In counted time the emulated CPUs take turns on one clock.  So the work that a busy guest fails to
# do is all that a profiler costs: dom0's CPU time and the time taken from guests together.  And a
# guest that has been released stays off its CPU until dom0's turn ends, so its pause is shown too.
# lab-counted: 1
# lab-timeout: 3600
# lab-programs: uniprof
seconds=6
rate=100

# The time, and the busy guests' work, time off their CPUs, time paused and pauses.
counters() {
	for id in $busy; do
		lab-peek "$id" round_at_ns all_turns off_cpu_ns paused_ns pauses
	done | awk '{ for (i = 1; i <= 5; i++) sum[i] += $i }
		END { printf "%.0f %.0f %.0f %.0f %.0f\n", sum[1] / NR, sum[2], sum[3], sum[4], sum[5] }'
}

# Those four counters, for each second.  The guests run only meanwhile, since they slow all else.
measure() {
	/images/let-run $((seconds + 6)) $busy &
	sleep 2
	before=$(counters)
	sleep $seconds
	echo "$before $(counters)" | awk '{ for (i = 2; i <= 5; i++) printf "%f ", ($(i + 5) - $i) * 1e9 / ($6 - $1) }'
	wait $!
}

# with_ours DEPTH
with_ours() {
	opcontrol --start --passive-domains=all "--callgraph=$1" --event=TIMER:$((1000000000 / rate)) \
		--passive-overhead=100 >/dev/null 2>&1
	measure
	afresh
}

# Sets `alone`, `peer` and `ours` as above.
compare() {
	alone=$(measure)

	for id in $busy $idle; do
		uniprof -F $rate -T 3600 "/tmp/stacks.$id" "$id" >/dev/null 2>&1 &
		peers="$peers $!"
	done
	sleep 1
	peer=$(measure)
	kill -KILL $peers
	wait
	peers=
	# One that was killed in a pause has left it behind.
	for id in $busy $idle; do
		while [ "$(state "$id" | cut -c3)" = p ]; do xl unpause "$id"; done
	done
	guests pause $busy
	ours=$(with_ours 32)
} >/dev/null 2>&1

afresh
busy=$(lab-guest -p busy1 tiny pv "" "cpus='1'") idle='' peers=''
compare
echo "$alone $peer $ours" | awk '
	function row(what, peer, ours) {
		printf "One busy guest, %s for a stack: uniprof %.0f us, ours %.0f us, ratio %.2f\n", what, peer / 1e3, ours / 1e3, ours / peer
	}
	{
		printf "One busy guest, stacks a second: uniprof %.0f, ours %.0f\n", $8, $12
		row("time off its CPU", ($6 - $2) / $8, ($10 - $2) / $12)
		row("time paused", $7 / $8, $11 / $12)
	}'

busy="$busy $(lab-guest -p busy2 tiny pv "" "cpus='1'")"
for number in 1 2 3 4 5 6; do
	idle="$idle $(lab-guest "idle$number" tiny pv sleep=1 "cpus='1'")"
done
compare
echo "$alone $peer $ours $(with_ours 0)" | awk '
	function lost(at) { return 100 - 100 * $at / $1 }
	function row(who, at) {
		printf "Eight guests, two busy, %s: %.2f%% of a CPU, %.0f looks a second at the busy ones, ratio %.2f\n",
			who, lost(at), $(at + 3), lost(at) / lost(5)
	}
	{ row("uniprof", 5); row("ours", 9); row("ours without stacks", 13) }'
