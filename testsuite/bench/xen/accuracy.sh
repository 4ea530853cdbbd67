# shellcheck shell=sh
# The passive estimator beside four simple ones, against each guest's own timing of its functions:
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/accuracy.sh
# lab-counted: 1
# lab-timeout: 3600
# lab-programs: testsuite/bench/xen/simple_estimators chrt
seconds=20

address() { awk -v name="$1" '$3 == name { print $1 }' /images/tiny.map; }

# errors BEFORE AFTER: reads lines of "RULE MILLISECONDS HOT_A_PERCENT", and prints how far each is
# from what the guest's counters say.
errors() {
	awk -v before="$1" -v after="$2" -v name="$name" '
		BEGIN { split(before, b); split(after, a); hot_a = a[1] - b[1]; all = hot_a + a[2] - b[2] }
		{ printf "%-16s %-16s %+9.1f%% %+9.1f\n", name, $1, 100 * $2 * 1e6 / all - 100, $3 - 100 * hot_a / all }'
}

# scenario NAME CPU COMMAND_LINE [NEIGHBOURS]
# shellcheck disable=SC2086 # $all is a list
scenario() {
	name=$1
	id=$(lab-guest -p subject tiny pv "$3" "cpus='$2'")
	all=$id
	for neighbour in $(seq "${4:-0}"); do
		all="$all $(lab-guest -p "neighbour$neighbour" tiny pv "" "cpus='$2'")"
	done
	afresh
	opcontrol --passive-domains=subject --passive-images=/images/tiny --passive-overhead=5
	record $seconds $all
	opcontrol --shutdown >/dev/null
	report=$(opreport -l domain:subject 2>/dev/null)
	timing=$(lab-peek "$id" hot_a_ns hot_b_ns)
	echo "ours($(figure subject looks)-looks) $(samples . "$report") $(share hot_a . "$report")" | errors "0 0" "$timing"

	chrt -f 10 simple_estimators "$id" $((seconds + 1)) "$(address hot_a)" "$(address hot_b)" >/tmp/simple &
	/images/let-run $seconds $all
	wait
	errors "$timing" "$(lab-peek "$id" hot_a_ns hot_b_ns)" </tmp/simple
	guests destroy
}

printf '%-16s %-16s %10s %9s\n' guest estimator total "hot_a"
scenario busy 1 ""
scenario half-idle 1 idle=50
scenario bursts 1 burst=1
scenario crowded 1 idle=70 2
scenario bursts-same-cpu 0 burst=1
