# shellcheck shell=sh disable=SC2086,SC2034 # $busy and $idle are lists; the callers use the results
# Shared by the boots that `uniprof` runs.
busy='' idle='' peers=''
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
