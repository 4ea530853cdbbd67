# shellcheck shell=sh
# cost-one.sh in real time, where the emulated CPUs run side by side.  Only the ratios mean anything.
# lab-timeout: 3600
# lab-programs: uniprof
echo "In real time:"
# shellcheck source=testsuite/bench/xen/cost-one.sh
. /src/testsuite/bench/xen/cost-one.sh
