# shellcheck shell=sh
# How much the sampling of eight guests slows xl, which shares dom0's one CPU and a lock of Xen's with it:
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/toolstack.sh
# lab-counted: 1
# lab-programs: perf
# lab-timeout: 3600
times=12

work() {
	began=$(cut -d' ' -f1 /proc/uptime)
	for _ in $(seq $times); do
		xl list >/dev/null
		lab-guest -p brief tiny pv >/dev/null
		xl destroy brief
	done
	awk -v began="$began" -v times=$times '{ print ($1 - began) / times }' /proc/uptime
}

row() { work | awk -v title="$1" -v alone="$alone" '{ printf "%s: %.3f s, %+.1f%%\n", title, $1, 100 * $1 / alone - 100 }'; }

# ours TITLE OPTION...
ours() {
	title=$1
	shift
	opcontrol --start "$@" >/dev/null 2>&1
	work >/dev/null # dom0's own profile meets xl, and names its functions
	row "$title"
	afresh
}

afresh
for number in 1 2 3 4 5 6; do
	lab-guest "idle$number" tiny pv sleep=1 "cpus='1'" >/dev/null
done
for number in 1 2; do
	lab-guest "busy$number" tiny pv idle=80 "cpus='1'" >/dev/null
done
alone=$(work)
echo "xl list, create and destroy, with no daemon: $alone s"
ours "while dom0 alone is sampled" --passive-domains=none
ours "while the eight guests are too" --passive-domains=all
ours "the same at 100 Hz" --passive-domains=all --event=TIMER:10000000
# The floor: the kernel fills the rings, and no process of ours runs.
opcontrol --start --passive-domains=none --event=default >/dev/null 2>&1
processes=$(pidof oprofiled opd-xen-lister opd-symbols)
# shellcheck disable=SC2086 # a list
kill -STOP $processes && row "while dom0 is sampled and the daemon is held still" && kill -CONT $processes
afresh
perf record -q -a -B -N -e cpu-clock -F 1000 -o /tmp/perf.data &
sleep 3
row "while perf record samples dom0 alone"
kill $!
