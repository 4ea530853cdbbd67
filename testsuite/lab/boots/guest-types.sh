# shellcheck shell=sh
# Linux guests of each type, and what an administrator does to them.
# lab-dom0-mb: 768

has_looks() { opcontrol --dump && [ "$(figure "$1" looks)" -ge "$2" ]; }

# phase NAME COMMAND: a session in which the guest does nothing else.
phase() {
	lab-in "$1" "$2 >/dev/null 2>&1 & echo \$! >/tmp/pid"
	opcontrol --reset
	eventually has_looks "$1" 60
	opcontrol --stop
	lab-in "$1" "kill \$(cat /tmp/pid)"
	report=$(opreport -l 2>/dev/null)
	opcontrol --start 2>/dev/null
}

opcontrol --event=TIMER:10000000 --passive-overhead=5 --passive-domains=all --guest-memory=no --no-vmlinux
for type in pv pvh hvm; do
	if [ $type = hvm ]; then
		opcontrol --reset # it is sampled from its firmware onwards
		id=$(lab-guest $type linux $type)
		opcontrol --dump
		between "dom0's time in an HVM guest's QEMU is told apart" 1 "$(figure Domain-0 cpu-ns)" "$(figure hvm service-ns)"
	else
		id=$(lab-guest $type linux $type)
	fi
	opcontrol --start 2>/dev/null
	phase $type "dd if=/dev/urandom of=/dev/null bs=4M"
	between "X7: a $type guest's time in its kernel is the kernel's" 85 100 "$(share "domain$id-kernel" "domain$id-" "$report")"
	phase $type spin
	between "X7: a $type guest's time in a program is its apps'" 70 100 "$(share "domain$id-apps" "domain$id-" "$report")"
	[ $type != pv ] || {
		run lab-in pv opcontrol --start --passive-domains=1
		matches "X6: a guest that asks for passive domains is told why not" "unprivileged.*guest" "$err"
	}
	xl destroy $type
done

opcontrol --shutdown
opcontrol --reset
opcontrol --guest-memory=yes
lab-guest -d big linux pvh "" vcpus=2 >/dev/null
xl sched-credit2 -d big -c 150
opcontrol --start 2>/dev/null
lab-in big 'dd if=/dev/xvda of=/dev/null bs=4k iflag=direct count=500; taskset 2 spin 0 4' 2>/dev/null
opcontrol --dump
equal "a guest's vCPUs are counted" 2 "$(figure big vcpus)"
equal "its busiest vCPU is named" 1 "$(figure big busiest-vcpu)"
equal "its cap is recorded" 150 "$(figure big cap-percent)"
between "dom0's time in its disk's back end is told apart" 1 "$(figure Domain-0 cpu-ns)" "$(figure big service-ns)"

lab-in big 'echo 0 >/sys/devices/system/cpu/cpu1/online; spin 0 1; echo 1 >/sys/devices/system/cpu/cpu1/online'
xl mem-set big 200
lab-in big 'taskset 2 spin 0 1; spin 80 >/dev/null 2>&1 &'
succeeds "a guest that is sampled can be saved" xl save big /lab/big.save
succeeds "which leaves no zombie" eventually no_zombies
succeeds "and restored" xl restore /lab/big.save
rm /lab/big.save
succeeds "after which it is sampled again" eventually has_looks big $(($(figure big looks) + 50))
opcontrol --stop
near "through ballooning, hotplug and a save, its samples are its CPU time" 100 3 \
	"$(percent "$(figure big taken)" "$(figure big cpu-ns)")"
equal "and each is reported or counted as lost" "$(figure big taken)" \
	$(($(samples . "$(opreport -l domain:big 2>/dev/null)") + $(figure big unseen)))
opreport --domains
xl destroy big
succeeds "X12: a Linux guest whose memory was read leaves no zombie" eventually no_zombies
finish
