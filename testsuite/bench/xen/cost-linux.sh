# shellcheck shell=sh
# As cost-eight.sh, but the busy guests run a program under Linux, which we name and uniprof does
# not.  They cannot count their own work, so this is the CPU time that they lose by Xen's count.
# lab-counted: 1
# lab-cpus: 1
# lab-timeout: 3600
# lab-programs: uniprof
# shellcheck source=testsuite/bench/xen/cost.sh
. /src/testsuite/bench/xen/cost.sh

# shellcheck disable=SC2086 # a list
rates() { /images/cpu-time $seconds $busy; }

afresh
for name in busy1 busy2; do
	busy="$busy $(lab-guest $name linux pv spin)"
	xl pause $name
done
for number in 1 2 3 4 5 6; do
	idle="$idle $(lab-guest "idle$number" tiny pv sleep=1)"
done
lead=5
compare
echo "$alone $peer $ours" | awk '
	function lost(at) { return 100 - 100 * $at / $1 }
	{ printf "Eight guests, two busy with Linux: uniprof %.2f%% of a CPU, ours %.2f%%, ratio %.2f\n", lost(2), lost(3), lost(3) / lost(2) }'
