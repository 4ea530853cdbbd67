/* Preloaded: stops the process in its next pause of a guest, once /tmp/stop-in-pause is made. */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>
#include <xencall.h>
#include <xenctrl.h>

int xencall2(xencall_handle *xcall, unsigned int op, uint64_t arg1, uint64_t arg2)
{
	__typeof__(xencall2) *real = dlsym(RTLD_NEXT, "xencall2");
	const multicall_entry_t *first = (const multicall_entry_t *)(uintptr_t)arg1;
	bool pauses = op == __HYPERVISOR_multicall &&
		      ((const struct xen_domctl *)first->args[0])->cmd == XEN_DOMCTL_pausedomain;
	int result = real(xcall, op, arg1, arg2);

	if (pauses && !unlink("/tmp/stop-in-pause"))
		raise(SIGSTOP);
	return result;
}
