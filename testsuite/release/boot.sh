# shellcheck shell=sh disable=SC2154 # run() sets out
# The classic commands, with a passive and an active guest.  For trying another release of Xen.
# lab-counted: 1
# lab-cpus: 1

active=$(lab-guest active linux pv)
lab-in active 'opcontrol --start-daemon --no-vmlinux' >/dev/null
passive=$(lab-guest -p passive tiny pv)
echo "    Xen $(cat /sys/hypervisor/version/major).$(cat /sys/hypervisor/version/minor)"

succeeds "the daemon starts" opcontrol --start-daemon --no-vmlinux --xen=/images/xen-syms \
	"--passive-domains=$passive" --passive-images=/images/tiny --passive-overhead=20 \
	"--active-domains=$active"
succeeds "sampling starts" opcontrol --start
lab-in active 'spin 0 1'
xl unpause passive
sleep 2
xl pause passive
succeeds "sampling stops" opcontrol --stop

succeeds "opreport -lt1" opreport -lt1
near "the passive guest's shares" 75 10 "$(share "domain$passive-kernel +hot_a" "domain$passive-kernel +hot_" "$out")"
near "the active guest's shares" 75 10 "$(share "domain$active-apps +hot_a" "domain$active-apps +hot_" "$out")"
succeeds "opreport --xml" opreport --xml
matches "it names the domains" "<domain .*passive" "$out"
succeeds "the daemon shuts down" opcontrol --shutdown
finish
