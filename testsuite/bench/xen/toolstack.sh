# shellcheck shell=sh
# How much the sampler, which shares a lock with the toolstack, slows xl among eight guests:
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/toolstack.sh
# lab-counted: 1
# lab-timeout: 3600

work() {
	began=$(cut -d' ' -f1 /proc/uptime)
	for _ in 1 2 3 4; do
		xl list >/dev/null
		lab-guest -p brief tiny pv >/dev/null
		xl destroy brief
	done
	awk -v began="$began" '{ print ($1 - began) / 4 }' /proc/uptime
}

afresh
for number in 1 2 3 4 5 6; do
	lab-guest "idle$number" tiny pv sleep=1 "cpus='1'" >/dev/null
done
for number in 1 2; do
	lab-guest "busy$number" tiny pv idle=80 "cpus='1'" >/dev/null
done
alone=$(work)
opcontrol --start --passive-domains=all >/dev/null 2>&1
sleep 1
sampled=$(work)
opcontrol --shutdown >/dev/null
echo "xl list, create and destroy: $alone s alone, $sampled s while sampling"
