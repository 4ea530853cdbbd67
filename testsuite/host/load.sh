# shellcheck shell=bash
# Under load, reported + lost = taken, and taken agrees with a count that we do not make.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs
seconds=2

export current=oprofile_data/samples/current
accounted() { echo $(($(samples . "$(opreport 2>/dev/null)") + $(lost))); }

# The kernel gives up ticks that it cannot keep up with, and then counts them nowhere.
for unwind in fp auto; do
	operf -g --unwind=$unwind -e TIMER:10000 sh -c "for _ in \$(seq $(nproc)); do spin 0 $seconds & done; wait" 2>/dev/null
	equal "every CPU at 100 kHz with --unwind=$unwind: reported + lost = taken" "$(taken)" "$(accounted)"
	between "and that is at most the CPU time, as a percentage" 10 103 $(($(taken) / (1000 * seconds * $(nproc))))
	near "and the shares are right" 75 4 "$(share hot_a hot_ "$(opreport -l 2>/dev/null)")"
done

count=10000
operf -g --unwind=fp -e $EXACT sh -c "seq $count | xargs -P $(nproc) -I{} faults 7" 2>/dev/null
equal "$count short processes: reported + lost = taken" "$(taken)" "$(accounted)"
between "and each of their page faults is in its function, or lost" $((7 * count - $(lost))) $((7 * count)) "$(touched)"
finish
