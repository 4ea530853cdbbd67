# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# The perf_event source, where only a throwaway machine will do: modules, CPUs that come and go,
# a clock that is stepped, throttling, and the time that Xen spends for dom0.
# lab-dom0-vcpus: 2
# lab-counted: 1

second_cpu() { echo "$1" >/sys/devices/system/cpu/cpu1/online; }

second_cpu 0
succeeds "sampling starts with a CPU off line" opcontrol --start --event=TIMER:200000 --separate=cpu --xen=/images/xen-syms
for time in first second; do
	second_cpu 1
	opcontrol --reset >/dev/null
	taskset 2 spin 0 0.2
	second_cpu 0
	opcontrol --dump
	between "a CPU that comes on line is sampled, the $time time" 900 1200 \
		"$(samples ' hot_' "$(opreport -l cpu:1 2>/dev/null)")"
done
second_cpu 1

# CPU 0 sends, and CPU 1, which has nothing else to do, receives in softirqs.
ip link set lo up
echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
opcontrol --reset >/dev/null
taskset 1 ping -q -c 1500 -A 127.0.0.1 >/dev/null
opcontrol --dump
report=$(opreport -l cpu:1 2>/dev/null)
between "an idle CPU's softirqs are sampled" 20 100000 "$(samples ' _*(ip|ipv4|icmp|netif|net_rx|skb)_|backlog' "$report")"
between "and its idle loop is not" 0 0 "$(samples 'safe_halt|default_idle|sched_op' "$report")"

opcontrol --reset >/dev/null
dd if=/dev/zero of=/lab/out/scratch bs=1 count=3000 2>/dev/null
forks 100 0
opcontrol --shutdown >/dev/null
report=$(opreport -l --merge=cpu 2>/dev/null)
matches "a module's functions are named" ' 9pnet +(9pnet +)?p9' "$report"
matches "Xen's time for dom0 is not its kernel's" ' domain0-xen ' "$report"
matches "and goes under the handler's name from --xen" 'domain0-xen +do_(mmu|multicall|update_va)' "$report"
between "time with interrupts held off goes to whoever held them off" 0 1 "$(share ' xen_hypercall' . "$report")"
between "next to no address is unknown" 0 1 "$(share 'unknown' . "$report")"

opcontrol --reset >/dev/null
opcontrol --start --separate=none --event=TIMER:1000000 >/dev/null 2>&1
for step in 86400 -172800; do
	date -s "@$(($(date +%s) + step))" >/dev/null
	spin 0 0.3
done
has_both() { [ "$(samples ' hot_' "$(opreport -l 2>/dev/null)")" -ge 550 ]; }
succeeds "samples reach the files unasked after the clock is stepped both ways" eventually has_both
opcontrol --shutdown >/dev/null
near "none is repeated" 600 50 "$(samples ' hot_' "$(opreport -l 2>/dev/null)")"
between "and the steps are not taken for sampling time" 600 60000 "$(figure Domain-0 sampling-ns)"

opcontrol --reset >/dev/null
echo 250 >/proc/sys/kernel/perf_event_max_sample_rate
opcontrol --start --separate=none --event=TIMER:500000 --callgraph=20 >/dev/null 2>&1
rings=$(awk '/perf_event/ { getline; kib += $2 } END { print kib }' "/proc/$(cat /var/lib/oprofile/lock)/smaps")
between "buffers for stacks keep to a sixteenth of dom0's memory" 1 6.25 \
	"$(percent "$rings" "$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)")"
opcontrol --reset >/dev/null
spin 0 0.5
opcontrol --shutdown >/dev/null
run opreport
matches "throttling is reported, with its remedy" 'perf_event_max_sample_rate' "$err"
equal "reported + lost = taken" "$(taken)" "$(($(samples . "$out") + $(lost)))"
between "with the loss, half a second of CPU time at 2 kHz is about 1,000 samples" 900 1500 "$(taken)"

second_cpu 0
echo 100000 >/proc/sys/kernel/perf_event_max_sample_rate
opcontrol --start --event=TIMER:1000000 --callgraph=0 >/dev/null
# News of processes has the buffers read all through the reset.
forks 150 0 &
opcontrol --reset >/dev/null
wait $!
spin 0 0.5
forks 100 0
opcontrol --shutdown >/dev/null
near "a busy dom0's samples make up its CPU time in Xen's account" 100 2 "$(percent "$(taken)" "$(figure Domain-0 cpu-ns)")"
finish
