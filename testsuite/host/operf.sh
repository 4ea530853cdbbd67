# shellcheck shell=bash disable=SC2154
# operf: a command, a process or the machine, for root and for ordinary users.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs
timer=--events=TIMER:1000000

matches "--version has the usual form" '^operf: oprofile [0-9.]+ compiled on ' "$(operf -v)"
matches "--help lists the options" "--system-wide" "$(operf -h)"
refuses "something must be profiled" "usage: operf" operf
refuses "but only one thing" "one of" operf --system-wide true
refuses "a missing command is named" no-such-program operf no-such-program
refuses "a missing process is named" "no process 4194304" operf --pid 4194304
refuses "an unknown event is named" NO_SUCH operf -e NO_SUCH:100000 true
succeeds "refusals leave no empty oprofile_data" test ! -e oprofile_data

spin &
bystander=$!
succeeds "a command is profiled" operf $timer spin 0 0.6
equal "with the classic messages" $'operf: Profiler started\n\nProfiling done.' "$err"
run opreport -l
between "it alone" 500 750 "$(samples . "$out")"
near "with its known profile" 75 8 "$(share hot_a 'hot_[ab]' "$out")"
matches "operf.log has the statistics" "^Nr. non-backtrace samples: [1-9]" "$(cat oprofile_data/samples/operf.log)"
first=$(spun)

operf $timer sh -c 'spin 0 0.1; spin 0 0.1' 2>/dev/null
between "the next run replaces it, and covers children" 160 300 "$(spun)"
equal "the last one is session:previous" "$first" "$(spun session:previous)"
operf $timer --append spin 0 0.2 2>/dev/null
between "--append adds to the profile" 330 520 "$(spun)"
second=$(spun)
operf -e NO_SUCH:100000 true 2>/dev/null
equal "a refused run loses neither profile" "$second $first" "$(spun) $(spun session:previous)"

# shellcheck disable=SC2016 # for the inner shell
equal "the command has its own options and streams" "-v in" "$(echo in | operf sh -c 'echo "$0" "$(cat)"' -v 2>/dev/null)"
matches "its failure is told" "status.* 3" "$(operf sh -c 'exit 3' 2>&1)"

operf $timer -g -t -c -l -d other spin 0 0.2 2>/dev/null
matches "-g records whole stacks" "main;work;hot_a [0-9]+" "$(opreport --session-dir=other --format=folded)"
matches "-t and -c separate threads and CPUs" 'TIMER\.1000000\.0\.[0-9]+\.[0-9]+\.[0-9]+$' "$(find other -type f)"

# in_background ARGUMENTS: starts operf, and returns once it samples.
in_background() {
	rm -f said
	operf $timer "$@" >said 2>&1 &
	profiler=$!
	eventually grep -qs "Profiler started" said
}
ticks() { awk '{ print $14 }' "/proc/$bystander/stat"; }
has_worked() { [ "$(ticks)" -ge "$1" ]; }

in_background --pid $bystander
refuses "a second operf keeps out of the directory" "another oprofiled or operf" operf true
eventually has_worked $(($(ticks) + 20))
kill -INT $profiler
wait $profiler
equal "--pid ends at SIGINT, successfully" 0 $?
matches "as its message said" "kill -SIGINT $profiler" "$(cat said)"
between "with the running process's samples" 150 100000 "$(samples 'hot_[ab]' "$(opreport -l)")"

in_background --pid $bystander
kill $bystander
wait $profiler
equal "--pid also ends with its process" 0 $?

in_background --system-wide
spin 0 0.2
kill -INT $profiler
wait $profiler
between "--system-wide sees other processes" 160 300 "$(spun)"

in_background sh -c 'spin 0 0.1; touch spun; exec sleep 600'
eventually test -e spun
kill -TERM $profiler
wait $profiler
between "an interrupted command's profile is kept" 80 150 "$(spun)"

in_background --system-wide
recorder=$(daemon_pid oprofile_data)
kill -KILL $profiler
wait $profiler 2>/dev/null
succeeds "the recorder does not outlive a killed operf" eventually ended "$recorder"

mkdir home && chown 1234 home && cd home || exit
paranoid=$(cat /proc/sys/kernel/perf_event_paranoid)
run as 1234 operf $timer spin 0 0.2
if [ "$paranoid" -le 2 ] || [ "$status" = 0 ]; then
	between "an ordinary user profiles a command" 160 300 "$(samples 'hot_[ab]' "$(as 1234 opreport -l)")"
else
	matches "an ordinary user is told the setting that forbids it" perf_event_paranoid "$err"
fi
[ "$paranoid" -le 0 ] ||
	refuses "and is told what --system-wide needs" perf_event_paranoid as 1234 operf --system-wide
finish
