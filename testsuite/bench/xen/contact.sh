# shellcheck shell=sh
# What it costs dom0 to meet a Linux guest, until that guest's programs have their names:
#   testsuite/lab/run-boot BUILD_DIR testsuite/bench/xen/contact.sh
# With one CPU, the counted clock charges no domain for another's instructions.
# lab-counted: 1
# lab-cpus: 1

is_named() { opcontrol --dump && opreport -l domain:guest | grep -q hot_a; }

lab-guest guest linux pv 'spin 80' >/dev/null
afresh
opcontrol --start --passive-domains=guest >/dev/null 2>&1
eventually is_named || exit
inspector=/proc/$(pidof opd-inspector)
awk '{ printf "First contact with Linux 6.1: %.2f s of CPU time, ", $1 / 1e9 }' "$inspector/schedstat"
awk '$1 == "VmHWM:" { printf "%.0f MiB\n", $2 / 1024 }' "$inspector/status"
