# shellcheck shell=sh
# A passive Linux guest that migrates while its stacks are taken, and what dom0 does for guests.
# lab-dom0-mb: 800
# lab-counted: 1
# lab-turn-us: 200

# shellcheck source=testsuite/lab/tiny/migrate.sh
. /src/testsuite/lab/tiny/migrate.sh

has_waited() { control --dump && [ "$(figure stuck emulation-ns)" -ge 1000 ]; }
# back_end ID COUNT...: the sum of those counts of its disk.
back_end() { (cd /sys/bus/xen-backend/devices/vbd-"$1"-*/statistics && shift && cat "$@") | awk '{ n += $1 } END { print n }'; }

migrate_while_sampled pv

id=$(lab-guest -d writer linux pv)
lab-in writer sync
control --shutdown
control --start --callgraph=0
before=$(back_end "$id" rd_req wr_req f_req ds_req) sectors=$(back_end "$id" wr_sect)
lab-in writer 'dd if=/dev/zero of=/disk/file bs=65536 count=32 conv=fsync 2>/dev/null; umount /disk'
control --dump
equal "a guest's disk requests are its back end's" "$(($(back_end "$id" rd_req wr_req f_req ds_req) - before))" "$(figure writer io-requests)"
equal "and so are the bytes that it wrote" "$((512 * ($(back_end "$id" wr_sect) - sectors)))" "$(figure writer io-written-bytes)"
between "which are those of its file, and little more" 2097152 2400000 "$(figure writer io-written-bytes)"
xl destroy writer

id=$(lab-guest -p stuck linux hvm)
kill -STOP "$(xenstore-read "/local/domain/$id/image/device-model-pid")"
/images/let-run 3 "$id"
succeeds "an HVM guest is seen to wait for its QEMU" has_waited
between "and that is not called waiting for a CPU" 0 5 "$(percent "$(figure stuck waiting-ns)" "$(figure stuck emulation-ns)")"
control --shutdown
finish
