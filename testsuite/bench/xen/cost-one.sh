# shellcheck shell=sh
# What a stack takes from one busy guest on another CPU.  The emulated CPUs take turns, so a guest
# that has been released stays off its CPU until dom0's turn ends; hence the pause is shown too.
# lab-counted: 1
# lab-timeout: 3600
# lab-programs: uniprof
# shellcheck source=testsuite/bench/xen/cost.sh
. /src/testsuite/bench/xen/cost.sh

afresh
busy=$(lab-guest -p busy1 tiny pv "" "cpus='1'")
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
