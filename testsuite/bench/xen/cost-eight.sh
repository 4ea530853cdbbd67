# shellcheck shell=sh
# The work that two busy guests among eight fail to do: dom0's CPU time and the time taken from
# guests together.  With one CPU nothing waits for the emulator's turn, so both tools keep their rate.
# lab-counted: 1
# lab-cpus: 1
# lab-timeout: 3600
# lab-programs: uniprof
# shellcheck source=testsuite/bench/xen/cost.sh
. /src/testsuite/bench/xen/cost.sh

afresh
busy="$(lab-guest -p busy1 tiny pv) $(lab-guest -p busy2 tiny pv)"
for number in 1 2 3 4 5 6; do
	idle="$idle $(lab-guest "idle$number" tiny pv sleep=1)"
done
compare
echo "$alone $peer $ours $(with_ours 0)" | awk '
	function lost(at) { return 100 - 100 * $at / $1 }
	function row(who, at) {
		printf "Eight guests, two busy, %s: %.2f%% of a CPU, %.0f looks a second at the busy ones, ratio %.2f\n",
			who, lost(at), $(at + 3), lost(at) / lost(5)
	}
	{ row("uniprof", 5); row("ours", 9); row("ours without stacks", 13) }'
